import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._facts import choose
from plugins.module_utils._switches import SWITCHES
from plugins.plugin_utils import _results, _schedule, _settings, _statistics, _verdict

UNSET = dict.fromkeys(SWITCHES)
SETTINGS = {"min_gain_percent": 2, "keep": "paying"}


def judge(rates, steps=4, pairs=8, **settings):
    """`rates` gives a sample's throughput from its side and its place in time."""
    step = dict.fromkeys(("name", "states", "options", "changes", "gives_up")) | {"order": _schedule.abba(pairs)}
    samples = [
        {**slot, "requests_per_second": rates(slot["side"] == "after", time), "latency_ms": {"p99": 1}}
        for time, slot in enumerate(step["order"])
    ]
    return _verdict.judged(step, samples, SETTINGS | settings, [step] * steps)


@given(st.floats(0.5, 0.9999), st.integers(1, 199))
def test_the_t_quantile_agrees_with_scipy(confidence, degrees):
    assert _statistics.t_critical(confidence, degrees) == pytest.approx(stats.t.ppf((1 + confidence) / 2, degrees))


@given(st.integers(), st.integers(3, 20))
def test_the_interval_agrees_with_scipy(seed, count):
    dice = random.Random(seed)
    pairs = [(dice.uniform(900, 1100), dice.uniform(900, 1300)) for _ in range(count)]
    before, after = ([math.log(rate) for rate in side] for side in zip(*pairs, strict=True))
    expected = stats.ttest_rel(after, before).confidence_interval(0.9875)
    gain = _statistics.gain(pairs, 0.9875)
    assert [gain.low, gain.high] == pytest.approx([100 * math.expm1(bound) for bound in expected])


@pytest.mark.parametrize(
    ("factor", "noise", "verdict"),
    [(1.1, 0.01, "faster"), (0.9, 0.01, "slower"), (1.01, 0.001, "no worthwhile gain"), (1.05, 0.3, "inconclusive")],
)
def test_verdicts(factor, noise, verdict):
    dice = random.Random(1)
    result = judge(lambda after, _: 1000 * factor**after * dice.lognormvariate(0, noise))
    assert (result["verdict"], result["kept"]) == (verdict, verdict == "faster")


def test_a_host_that_warms_up_steadily_gives_no_gain():
    result = judge(lambda _, time: 1000 * 1.05**time)
    assert result["gain_percent"]["estimate"] == pytest.approx(0, abs=1e-9)


def test_keep_all_and_none_overrule_the_verdict():
    assert judge(lambda after, _: 1000 - 500 * after, keep="all")["kept"]
    assert not judge(lambda after, _: 1000 + 500 * after, keep="none")["kept"]


def test_with_three_percent_noise_flukes_are_rare_and_a_real_gain_is_found():
    dice = random.Random(1)

    def kept(factor):
        return judge(lambda after, _: 1000 * factor**after * dice.lognormvariate(0, 0.03))["kept"]

    assert sum(any(kept(1) for _ in range(4)) for _ in range(1000)) <= 50
    assert sum(kept(1.1) for _ in range(1000)) >= 900


@given(st.integers(2, 200))
def test_each_pair_has_both_sides_and_pairs_alternate(pairs):
    order = _schedule.abba(pairs)
    assert [slot["pair"] for slot in order] == sorted([*range(1, pairs + 1)] * 2)
    assert "".join(slot["side"][0] for slot in order) == ("baab" * pairs)[: 2 * pairs]


@given(st.permutations(list(SWITCHES)), st.integers(1, 4), st.sampled_from([str.lower, str.upper]))
def test_steps_as_text_equal_steps_as_a_list(names, together, case):
    steps = _settings.steps_of([names[:together], *names[together:]], UNSET)
    text = ", ".join([f"[{','.join(names[:together])}]", *names[together:]])
    assert _settings.steps_of(case(f"[{text}]"), UNSET) == steps
    assert _settings.steps_of(case(",".join(names)), UNSET) == _settings.steps_of(names, UNSET)
    assert [name for step in steps for name in step["states"]] == names


def test_a_steps_target_is_its_state_variable_or_the_default():
    steps = _settings.steps_of("seccomp,netfilter", UNSET)
    assert [step["states"] for step in steps] == [{"seccomp": "disabled"}, {"netfilter": "nftables"}]
    assert _settings.steps_of("netfilter", UNSET | {"netfilter": "disabled"})[0]["states"] == {"netfilter": "disabled"}


@pytest.mark.parametrize("typed", [[], "", None, [[]], ["seccomp", "seccomp"], "audit", "[seccomp", {"seccomp": 1}])
def test_bad_steps_are_refused(typed):
    with pytest.raises(Refusal, match="hotpath_steps"):
        _settings.steps_of(typed, UNSET)


def test_settings_as_people_type_them():
    typed = {"pairs": "6", "min_gain_percent": "2.5%", "keep": "All"}
    assert _settings.tune_settings(typed) == {"pairs": 6, "min_gain_percent": 2.5, "keep": "all"}
    for change in ({"pairs": 1}, {"pairs": "many"}, {"min_gain_percent": "2,5"}, {"keep": False}):
        with pytest.raises(Refusal, match=f"hotpath_{next(iter(change))}"):
            _settings.tune_settings(typed | change)
    assert _settings.state_of("seccomp", "Disabled ") == "disabled"
    with pytest.raises(Refusal, match="bare off"):
        _settings.state_of("seccomp", False)


def test_gather_subset():
    assert choose(["Boot", "host"]) == ["boot", "host"]
    assert choose(["!boot"]) == [*SWITCHES, "host"]
    with pytest.raises(Refusal, match="'audit' is not"):
        choose(["audit"])


def test_the_decision_holds_what_every_canary_kept():
    def canary(*kept):
        steps = [
            {"states": {name: "disabled"}, "options": {name: {"accept": ["x"]}}, "kept": name in kept}
            for name in SWITCHES
        ]
        return {"machine": {"cpu_model": "Xeon", "kernel": "6.12"}, "steps": steps, "planned": list(SWITCHES)}

    assert _results.decision({"hosts": {"a": canary("seccomp", "netfilter"), "b": canary("seccomp")}}) == {
        "hotpath_decision": {
            "version": 1,
            "measured_on": [{"cpu_model": "Xeon", "kernel": "6.12"}],
            "rejected": ["cpu_mitigations", "netfilter", "syscall_audit"],
        },
        "seccomp_state": "disabled",
        "seccomp_accept": ["x"],
    }
    assert list(_results.decision({"hosts": {"a": canary("seccomp"), "b": None}})) == ["hotpath_decision"]
    with pytest.raises(Refusal, match="format version 2"):
        _results.readable({"version": 2}, "decision.yml")


def test_a_rejected_step_stays_out_whatever_the_inventory_says():
    states = UNSET | {"netfilter": "disabled", "seccomp": "disabled"}
    assert _results.to_apply(states, {"version": 1, "rejected": ["netfilter"]}) == {"seccomp": "disabled"}
    assert list(_results.to_apply(states, None)) == ["seccomp", "netfilter"]
