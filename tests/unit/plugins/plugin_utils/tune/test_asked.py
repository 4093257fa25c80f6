"""Steps and settings, as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._tune.log.model import Settings
from plugins.plugin_utils._tune.planning.asked import Asked, settings_in
from plugins.plugin_utils._tune.planning.steps import steps_in
from tests.support.tunings import canary


def steps_of(typed, **others):
    steps = steps_in(Variables({"hotpath_steps": typed, **others})).values()
    return [{switch: request["state"] for switch, request in step.requests.items()} for step in steps]


@given(st.permutations(list(SWITCHES)), st.integers(1, 4), st.sampled_from([str.lower, str.upper]))
def test_steps_as_text_equal_steps_as_a_list(names, together, case):
    steps = steps_of([names[:together], *names[together:]])
    text = ", ".join([f"[{','.join(names[:together])}]", *names[together:]])
    assert steps_of(case(f"[{text}]")) == steps
    assert steps_of(case(",".join(names))) == steps_of(names)
    assert [name for step in steps for name in step] == names


def test_a_steps_target_is_its_state_variable_or_the_default():
    assert steps_of("seccomp,netfilter") == [{"seccomp": "disabled"}, {"netfilter": "nftables"}]
    assert steps_of("netfilter", netfilter_state="disabled") == [{"netfilter": "disabled"}]
    with pytest.raises(Refusal, match="seccomp_state"):
        steps_of("seccomp", seccomp_state="enabled")


@pytest.mark.parametrize("typed", [[], "", None, [[]], ["seccomp", "seccomp"], "audit", "[seccomp", {"seccomp": 1}])
def test_bad_steps_are_refused(typed):
    with pytest.raises(Refusal, match="hotpath_steps"):
        steps_of(typed)


def test_settings_as_people_type_them():
    typed = {"hotpath_pairs": "6", "hotpath_min_gain_percent": "2.5%", "hotpath_keep": "All"}
    typed |= {"hotpath_objective": "CPU", "hotpath_alternate_seconds": "90"}
    assert settings_in(Variables(typed)) == Settings(6, 2.5, "all", "cpu", 90)
    default = Settings(10, 2, "paying", "throughput", 60)
    assert settings_in(Variables({})) == settings_in(Variables(dict.fromkeys(typed, ""))) == default


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("pairs", 1),
        ("pairs", "many"),
        ("pairs", 2.5),
        ("min_gain_percent", "2,5"),
        ("keep", False),
        ("objective", "speed"),
        ("alternate_seconds", -1),
    ],
)
def test_a_bad_setting_is_named(name, typed):
    with pytest.raises(Refusal, match=f"hotpath_{name}"):
        settings_in(Variables({f"hotpath_{name}": typed}))


@pytest.mark.parametrize(
    ("objective", "load", "refusal"),
    [
        ("latency", {}, "hotpath_objective.*benchmark_rate"),
        ("throughput", {"benchmark_rate": 500}, "benchmark_rate.*hotpath_objective"),
        ("latency", {"benchmark_rate": 500}, None),
        ("latency", {"benchmark_command": "k6 run"}, None),
        ("cpu", {}, None),
        ("cpu", {"benchmark_rate": 500}, None),
    ],
)
def test_the_objective_must_fit_the_load(objective, load, refusal):
    variables = Variables(canary(hotpath_objective=objective, **load).variables)
    if refusal:
        with pytest.raises(Refusal, match=refusal):
            Asked.read("api", variables)
    else:
        assert Asked.read("api", variables).settings.objective == objective
