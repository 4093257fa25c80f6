"""The interval and the verdicts, against SciPy and in simulation."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plugins.plugin_utils import _schedule, _settings, _statistics, _verdict
from tests import tunings


def samples(rates, pairs=8, p99=lambda after: 1):
    """`rates` gives a sample's throughput from its side and its place in time."""
    return [
        slot | tunings.figures(rates(slot["side"] == "after", time), p99(slot["side"] == "after"))
        for time, slot in enumerate(_schedule.abba(pairs))
    ]


def judge(rates, pairs=8, **settings):
    return _verdict.judged({"api": samples(rates, pairs)}, _settings.DEFAULTS | settings, 4)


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
    assert (result["verdict"], result["chosen"]) == (verdict, verdict == "faster")


def test_a_host_that_warms_up_steadily_gives_no_gain():
    result = judge(lambda _, time: 1000 * 1.05**time)
    assert result["gain_percent"]["estimate"] == pytest.approx(0, abs=1e-9)


def test_keep_all_and_none_overrule_the_verdict():
    assert judge(lambda after, _: 1000 - 500 * after, keep="all")["chosen"]
    assert not judge(lambda after, _: 1000 + 500 * after, keep="none")["chosen"]


def test_a_gain_with_a_clearly_worse_tail_is_not_kept():
    measured = samples(lambda after, _: 1000 + 200 * after, p99=lambda after: 1 + after)
    result = _verdict.judged({"api": measured}, _settings.DEFAULTS, 1)
    assert (result["verdict"], result["chosen"]) == ("faster", False)
    assert "p99 latency is clearly worse, by 100.0%" in result["reason"]


def test_a_step_that_looks_slower_is_not_sent_for_more_pairs():
    rates = iter([1000, 300, 1000, 1200, 1000, 400, 1000, 1300])
    measured = samples(lambda *_: 1000)[:8]
    for sample in sorted(measured, key=lambda one: (one["pair"], one["side"] == "after")):
        sample["requests_per_second"] = next(rates)
    result = _verdict.judged({"api": measured}, _settings.DEFAULTS, 1)
    assert (result["verdict"], result["pairs_needed"]) == ("inconclusive", None)
    assert "looks slower" in result["reason"]


def test_a_pool_does_not_outvote_a_canary_that_got_slower():
    pool = {name: samples(lambda after, _: 1000 + 300 * after) for name in "abc"}
    result = _verdict.judged(pool | {"d": samples(lambda after, _: 1000 - 50 * after)}, _settings.DEFAULTS, 1)
    assert (result["verdict"], result["chosen"]) == ("inconclusive", False)
    assert "d did not share the gain" in result["reason"]


def test_a_canary_without_gain_is_not_carried_by_another_and_like_canaries_still_agree():
    dice = random.Random(1)

    def faster(*factors):
        pool = {
            str(index): samples(lambda after, _, factor=factor: 1000 * factor**after * dice.lognormvariate(0, 0.03))
            for index, factor in enumerate(factors)
        }
        return _verdict.judged(pool, _settings.DEFAULTS, 4)["verdict"] == "faster"

    assert sum(faster(1.3, 1) for _ in range(200)) <= 10
    assert sum(faster(1.1, 1.1, 1.1) for _ in range(200)) >= 180
    assert sum(faster(1.3, 1.15) for _ in range(200)) >= 180


def test_the_pairs_that_would_settle_it_have_that_power_by_scipy():
    logs = [0.05 + 0.1 * sign for sign in (1, -1, 0.5, -0.5)]
    needed = _statistics.pairs_needed([(1, math.exp(value)) for value in logs], 0.95, 0, 200)

    def power(count):
        return stats.nct.sf(stats.t.ppf(0.975, count - 1), count - 1, 0.05 / stats.tstd(logs) * math.sqrt(count))

    assert power(needed - 2) < 0.8 <= power(needed) + 0.005
    assert _statistics.pairs_needed([(1, 2), (2, 1)], 0.95, 0, 200) is None


def test_an_inconclusive_verdict_names_the_pairs():
    dice = random.Random(1)
    result = judge(lambda after, _: 1000 * 1.05**after * dice.lognormvariate(0, 0.06), pairs=4)
    assert (result["verdict"], result["pairs_needed"] > 4) == ("inconclusive", True)
    assert f"hotpath_pairs={result['pairs_needed']} " in result["reason"]


def test_with_three_percent_noise_flukes_are_rare_and_a_real_gain_is_found():
    """Whole tunings of four steps, at the default settings."""
    dice = random.Random(1)
    plan = tunings.plan("cpu_mitigations,syscall_audit,seccomp,netfilter", {"restart": ["api"]})

    def kept(factor):
        def rate(_, switched):
            return 1000 * factor ** ("seccomp" in switched) * dice.lognormvariate(0, 0.03)

        return tunings.tune(tunings.begin(api=plan), rate)["api"]

    flukes, found = sum(bool(kept(1)) for _ in range(500)), sum("seccomp" in kept(1.1) for _ in range(500))
    print(f"Of 500 tunings each, {flukes} kept a worthless step and {found} found the gain.")
    assert flukes <= 25
    assert found >= 450
