import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.plugin_utils._input import names
from plugins.plugin_utils._input.variables import Variables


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
    (warning,) = Variables({typed: 1, 7: "no name"}).slips()
    assert warning == f"{typed} is not a variable of hotpath.linux, and has no effect. Did you mean {meant}?"


def test_our_variables_our_facts_and_other_peoples_names_get_no_warning():
    ours = [*names.DEFAULTS, "hotpath_host", "hotpath_seccomp", "seccomp_container", "benchmark_result"]
    assert names.slips([*ours, "health_url", "netfilter_persistent_package", "seccomp_profile", "hotpath_"]) == []


@given(st.sampled_from(sorted(names.DEFAULTS)), st.integers(1, 3), st.integers(0, 2))
def test_a_letter_left_out_or_typed_twice_is_noticed(name, place, times):
    slip = name[:-place] + name[-place] * times + name[len(name) - place + 1 :]
    is_ours = slip in (*names.DEFAULTS, "hotpath_host", "seccomp_container")
    assert [warning.split()[-1] for warning in names.slips([slip])] == ([] if is_ours else [f"{name}?"])
