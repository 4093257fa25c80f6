import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._change.role import RoleJob
from plugins.plugin_utils._input import names, requests
from plugins.plugin_utils._input.declared import VARIABLES
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._tune.planning.steps import steps_in


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("hotpath_healthcheck_url", "hotpath_health_url"),
        ("hotpath_drain_task", "hotpath_drain_tasks"),
        ("hotpath_undrain_task", "hotpath_undrain_tasks"),
        ("Netfilter_State", "netfilter_state"),
        ("seccomp_allow_restart", "hotpath_allow_restart"),
        ("benchmark_client", "benchmark_clients"),
    ],
)
def test_a_slip_gets_the_right_name(typed, meant):
    (warning,) = Variables({typed: 1, 7: "no name"}).slips().values()
    assert (warning.split()[0], warning.split()[-1]) == (typed, f"{meant}?")


def test_our_variables_our_facts_and_other_peoples_names_get_no_warning():
    ours = [*VARIABLES, "hotpath_host", "hotpath_seccomp", "seccomp_container", "benchmark_result"]
    assert names.near_misses([*ours, "health_url", "netfilter_persistent_package", "seccomp_profile", "hotpath_"]) == {}


@given(st.sampled_from(sorted(VARIABLES)), st.integers(1, 3), st.integers(0, 2))
def test_a_letter_left_out_or_typed_twice_is_noticed(name, place, times):
    slip = name[:-place] + name[-place] * times + name[len(name) - place + 1 :]
    is_ours = slip in (*VARIABLES, "hotpath_host", *names.REMOVED)
    assert names.near_misses([slip]) == ({} if is_ours else {slip: name})


@pytest.mark.parametrize("read", [requests.to_apply, steps_in, lambda given: RoleJob.read("cpu_mitigations", given)])
@pytest.mark.parametrize(
    ("slip", "right", "value"),
    [
        ("cpu_mitigations_kep", "cpu_mitigations_keep", ["mds"]),
        ("hotpath_helth_url", "hotpath_health_url", "http://a/"),
    ],
)
def test_a_misspelt_safeguard_is_refused_except_on_the_way_back(read, slip, right, value):
    given = {"cpu_mitigations_state": "disabled", "hotpath_steps": "cpu_mitigations", "hotpath_pars": 2, slip: value}
    with pytest.raises(Refusal, match=f"^{slip} .* {right}"):
        read(Variables(given))
    assert read(Variables(given | {right: value}))
    assert RoleJob.read("cpu_mitigations", Variables(given | {"cpu_mitigations_state": "original"}))


def test_a_variable_of_the_users_own_that_resembles_a_safeguard_stops_nothing():
    own = {"hotpath_decision_file": "decision.yml", "hotpath_health_port": 8080}
    assert RoleJob.read("cpu_mitigations", Variables({"cpu_mitigations_state": "disabled", **own})).has_state
