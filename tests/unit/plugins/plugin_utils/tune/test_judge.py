"""Verdicts, alone and in whole tunings."""

import random
from dataclasses import replace

import pytest

from plugins.plugin_utils._report.terminal.announcements import verdict_table
from plugins.plugin_utils._sources.figures import ServerCpu
from plugins.plugin_utils._tune.designs.pairs import slots
from plugins.plugin_utils._tune.judging.budget import Budget
from plugins.plugin_utils._tune.judging.verdicts import Look
from plugins.plugin_utils._tune.log.model import Sampled, Settings
from plugins.plugin_utils._tune.log.standing import Evidence
from tests.support.tunings import Tuning, canary, each_pays, figures, simulate


def samples(rates, pairs=8, p99=lambda after: 1):
    """As pairs. `rates` gives a sample's throughput from its side and its place in time."""
    taken = [
        Sampled("api", "step", pair, side, time, figures(rates(side == "after", time), p99(side == "after")))
        for time, (pair, side) in enumerate(slots("a lot", pairs))
    ]
    return Evidence(taken).pairs


def judge(steps=4, keep="paying", **pool):
    return Look(pool, Budget(Settings(8, 2, keep, "throughput", 0), steps, len(pool))).at_step()


@pytest.mark.parametrize(
    ("factor", "noise", "verdict"),
    [(1.1, 0.01, "faster"), (0.9, 0.01, "slower"), (1.01, 0.001, "no worthwhile gain"), (1.05, 0.3, "inconclusive")],
)
def test_verdicts(factor, noise, verdict):
    dice = random.Random(1)
    result = judge(api=samples(lambda after, _: 1000 * factor**after * dice.lognormvariate(0, noise)))
    assert (result.verdict, result.chosen) == (verdict, verdict == "faster")


def test_keep_all_and_none_overrule_the_verdict():
    assert judge(api=samples(lambda after, _: 1000 - 500 * after), keep="all").chosen
    assert not judge(api=samples(lambda after, _: 1000 + 500 * after), keep="none").chosen


def test_a_gain_with_a_clearly_worse_tail_is_not_kept():
    result = judge(1, api=samples(lambda after, _: 1000 + 200 * after, p99=lambda after: 1 + after))
    assert (result.verdict, result.chosen) == ("faster", False)
    assert ("p99" in result.reason, "100.0%" in result.reason) == (True, True)


def test_a_pool_does_not_outvote_a_canary_that_got_slower():
    pool = {name: samples(lambda after, _: 1000 + 300 * after) for name in "abc"}
    result = judge(1, **pool, d=samples(lambda after, _: 1000 - 50 * after))
    assert (result.verdict, result.chosen) == ("inconclusive", False)
    assert " d " in result.reason


def test_a_canary_without_gain_is_not_carried_by_another_and_like_canaries_still_agree():
    dice = random.Random(1)

    def decided(noise, *factors):
        gains = {f"web{index}": factor for index, factor in enumerate(factors)}
        planned = Tuning(**{name: canary("seccomp", hotpath_profile=False) for name in gains}).plan()

        def rate(name, on):
            return 1000 * gains[name] ** len(on) * dice.lognormvariate(0, noise)

        return sum(bool(simulate(planned, rate, seed=str(seed)).shared_parts()) for seed in range(200))

    assert decided(0.03, 1.3, 1) <= 10
    assert decided(0.08, 1.2, 1) <= 10
    assert decided(0.03, 1.1, 1.1, 1.1) >= 180
    assert decided(0.03, 1.3, 1.15) >= 180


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
    a, b = (canary("seccomp", seccomp_services="a", hotpath_profile=False) for dummy in "ab")
    standing = simulate(Tuning(a=a, b=b.asking(**other)).plan(), each_pays)
    assert standing.canaries["a"].evidence["seccomp"].pooled_with == (["a", "b"] if pooled else ["a"])


def test_the_figures_of_a_verdicts_row_give_its_gain():
    """The medians of these samples are 1,000 on both sides."""
    rates = {False: [1000, 1000, 512], True: [1000, 1331, 1000]}
    planned = Tuning(api=canary("seccomp", hotpath_pairs=3, hotpath_profile=False)).plan()
    row = verdict_table(simulate(planned, lambda _, switched: rates[bool(switched)].pop()))[1]
    assert row.split()[:5] == ["api", "seccomp", "800", "1,100", "+37.5%"]


def costing(rate=1000, cpu=100, p99=10):
    return replace(figures(rate, p99), server_cpu=ServerCpu(cpu, 50))


@pytest.mark.parametrize(
    ("objective", "after", "verdict", "gain", "chosen", "reason"),
    [
        ("cpu", {"cpu": 80}, "faster", 20, True, None),
        ("cpu", {"cpu": 125}, "slower", -25, False, None),
        ("cpu", {"cpu": 99, "rate": 2000, "p99": 5}, "no worthwhile gain", 1, False, None),
        ("cpu", {"cpu": 80, "rate": 990}, "faster", 20, True, None),
        ("cpu", {"cpu": 80, "rate": 900}, "faster", 20, False, "10.0%"),
        ("cpu", {"cpu": 80, "p99": 15}, "faster", 20, False, "50.0%"),
        ("latency", {"p99": 7, "cpu": 150}, "faster", 30, True, None),
        ("latency", {"p99": 12, "cpu": 50}, "slower", -20, False, None),
        ("latency", {"p99": 9.9, "cpu": 50}, "no worthwhile gain", 1, False, None),
    ],
)
def test_with_cpu_or_latency_a_gain_is_the_share_that_is_saved(objective, after, verdict, gain, chosen, reason):
    result = Look(
        {"api": [(costing(), costing(**after))] * 8}, Budget(Settings(8, 2, "paying", objective, 0))
    ).at_step()
    assert (result.verdict, result.chosen) == (verdict, chosen)
    assert reason in result.reason if reason else result.reason is None
    assert result.gain_percent.estimate == pytest.approx(gain)


@pytest.mark.parametrize(
    ("objective", "kept", "unit", "row"),
    [
        ("cpu", "seccomp", "CPU µs", "api seccomp 1,000.00 800.00 +20.0%"),
        ("latency", "netfilter", "p99 ms", "api netfilter 10.00 7.00 +30.0%"),
    ],
)
def test_the_objective_decides_which_step_is_kept_and_what_the_table_shows(objective, kept, unit, row):
    api = canary(hotpath_objective=objective, hotpath_alternate_seconds=0, hotpath_profile=False, benchmark_rate=1000)
    standing = simulate(
        Tuning(api=api).plan(),
        lambda _, switched: 1250 if "seccomp" in switched else 1000,
        lambda switched: 7 if "netfilter" in switched else 10,
    )
    head, *rows = (" ".join(line.split()) for line in verdict_table(standing))
    assert standing.kept("api") == (kept,)
    assert f"before {unit} after {unit}" in head
    assert any(line.startswith(row) for line in rows)
