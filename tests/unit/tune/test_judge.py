"""Verdicts, alone and in whole tunings."""

import random

import pytest

from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.judge import verdict_of
from plugins.plugin_utils._tune.model import Sampled, Settings
from tests.support.tunings import Tuning, canary, each_pays, figures, simulate
from tests.unit.model_host import RESTARTS, ModelHost


def samples(rates, pairs=8, p99=lambda after: 1):
    """`rates` gives a sample's throughput from its side and its place in time."""
    return [
        Sampled("api", "step", pair, side, time, figures(rates(side == "after", time), p99(side == "after")))
        for time, (pair, side) in enumerate(map(scheduler.slot, range(2 * pairs)))
    ]


def judge(steps=4, keep="paying", **pool):
    return verdict_of(pool, Settings(8, 2, keep), steps)


@pytest.mark.parametrize(
    ("factor", "noise", "verdict"),
    [(1.1, 0.01, "faster"), (0.9, 0.01, "slower"), (1.01, 0.001, "no worthwhile gain"), (1.05, 0.3, "inconclusive")],
)
def test_verdicts(factor, noise, verdict):
    dice = random.Random(1)
    result = judge(api=samples(lambda after, _: 1000 * factor**after * dice.lognormvariate(0, noise)))
    assert (result.verdict, result.chosen) == (verdict, verdict == "faster")


def test_a_host_that_warms_up_steadily_gives_no_gain():
    assert judge(api=samples(lambda _, time: 1000 * 1.05**time)).gain_percent.estimate == pytest.approx(0, abs=1e-9)


def test_keep_all_and_none_overrule_the_verdict():
    assert judge(api=samples(lambda after, _: 1000 - 500 * after), keep="all").chosen
    assert not judge(api=samples(lambda after, _: 1000 + 500 * after), keep="none").chosen


def test_a_gain_with_a_clearly_worse_tail_is_not_kept():
    result = judge(1, api=samples(lambda after, _: 1000 + 200 * after, p99=lambda after: 1 + after))
    assert (result.verdict, result.chosen) == ("faster", False)
    assert "p99 latency is clearly worse, by 100.0%" in result.reason


def test_a_step_that_looks_slower_is_not_sent_for_more_pairs():
    result = judge(1, api=samples(lambda after, time: [300, 1200, 400, 1300][time // 2] if after else 1000, pairs=4))
    assert (result.verdict, result.pairs_needed) == ("inconclusive", None)
    assert "looks slower" in result.reason


def test_an_inconclusive_verdict_names_the_pairs():
    dice = random.Random(1)
    result = judge(api=samples(lambda after, _: 1000 * 1.05**after * dice.lognormvariate(0, 0.06), pairs=4))
    assert (result.verdict, result.pairs_needed > 4) == ("inconclusive", True)
    assert f"hotpath_pairs={result.pairs_needed} " in result.reason


def test_a_pool_does_not_outvote_a_canary_that_got_slower():
    pool = {name: samples(lambda after, _: 1000 + 300 * after) for name in "abc"}
    result = judge(1, **pool, d=samples(lambda after, _: 1000 - 50 * after))
    assert (result.verdict, result.chosen) == ("inconclusive", False)
    assert "d did not share the gain" in result.reason


def test_a_canary_without_gain_is_not_carried_by_another_and_like_canaries_still_agree():
    dice = random.Random(1)

    def faster(*factors):
        pool = {
            str(index): samples(lambda after, _, factor=factor: 1000 * factor**after * dice.lognormvariate(0, 0.03))
            for index, factor in enumerate(factors)
        }
        return judge(**pool).verdict == "faster"

    assert sum(faster(1.3, 1) for _ in range(200)) <= 10
    assert sum(faster(1.1, 1.1, 1.1) for _ in range(200)) >= 180
    assert sum(faster(1.3, 1.15) for _ in range(200)) >= 180


@pytest.mark.parametrize(
    ("other", "pooled"),
    [
        (
            {
                "benchmark_url": "http://other:81/",
                "benchmark_clients": "another",
                "benchmark_startup_timeout": 9,
                "seccomp_services": "b",
            },
            True,
        ),
        ({"hotpath_accept": []}, True),
        ({"seccomp_services": [], "seccomp_containers": "a"}, False),
        ({"benchmark_url": "http://api/other"}, False),
        ({"benchmark_tool": "h2load"}, False),
        ({"benchmark_connections": 8}, False),
    ],
)
def test_only_like_loads_and_options_are_pooled(other, pooled):
    a, b = (canary("seccomp", seccomp_services="a", hotpath_profile=False) for _ in "ab")
    standing = simulate(Tuning(a=a, b=b.asking(**other)).plan(), each_pays)
    assert standing.canaries["a"].evidence["seccomp"].pooled_with == (["a", "b"] if pooled else ["a"])


def test_with_three_percent_noise_flukes_are_rare_and_a_real_gain_is_found():
    """Whole tunings of four steps, at the default settings."""
    dice = random.Random(1)
    host = ModelHost(**dict.fromkeys(SWITCHES, RESTARTS))
    planned = Tuning(api=canary("cpu_mitigations,syscall_audit,seccomp,netfilter", host, hotpath_profile=False)).plan()

    def kept(factor):
        def rate(_, switched):
            return 1000 * factor ** ("seccomp" in switched) * dice.lognormvariate(0, 0.03)

        return simulate(planned, rate).kept("api")

    flukes, found = sum(bool(kept(1)) for _ in range(500)), sum("seccomp" in kept(1.1) for _ in range(500))
    print(f"Of 500 tunings each, {flukes} kept a worthless step and {found} found the gain.")
    assert flukes <= 25
    assert found >= 450
