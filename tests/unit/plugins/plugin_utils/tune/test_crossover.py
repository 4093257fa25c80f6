"""Tunings under live traffic, through the scheduler, the guard and the judge."""

import itertools
import json
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._measure.counters.growth import RESET
from plugins.plugin_utils._report.groups import groups
from plugins.plugin_utils._report.page.content import page_text
from plugins.plugin_utils._report.terminal import announcements
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.log import results
from plugins.plugin_utils._tune.log.model import TOTAL, Crossed, Moved, Prepared
from plugins.plugin_utils._tune.log.standing import Standing
from tests.support.live_fleet import Effect, World, bias_of, many, names, planned, share_kept, simulate, tally

SAVES, BRIEF = Effect(cpu=0.9), {"hotpath_live_seconds": 200}
KINDS = ["netfilter", "seccomp"]


def tuned(step, effect=SAVES, count=4, log=None, variables=None, **world):
    return simulate(World(random.Random(1), {step: effect}, **world), step, count, log, **variables or {})


def verdict_of(standing, step):
    return standing.canaries["web1"].evidence[step].verdict


def spoiling(host, when, **changes):
    """Gives the host a trouble, or another tally."""

    def spoil(period):
        if not when(period):
            return period
        if "trouble" in changes:
            return replace(
                period,
                tallies={k: v for k, v in period.tallies.items() if k != host},
                troubles={host: changes["trouble"]},
            )
        return replace(period, tallies=period.tallies | {host: tally(**changes)})

    return spoil


@pytest.mark.parametrize("step", KINDS)
def test_a_step_that_pays_stops_early_ends_on_every_canary_and_is_decided_and_reported(step):
    log = []
    standing = tuned(step, log=log)
    assert (standing.crossovers[step].ending, [standing.kept(name) for name in names(4)]) == ("clear", [(step,)] * 4)
    gain = standing.total_of("web1").gain_percent
    assert gain.low < 10 < gain.high
    stored = results.read(json.loads(results.text_of(results.Results("a", "b", log)))).standing
    assert decision(stored) == decision(standing)
    assert (decision(stored)["hotpath_decision"]["gains"][0]["canaries"], f"{step}_state" in decision(stored)) == (
        names(4),
        True,
    )
    before, after = groups(stored)[0].announced.sides(groups(stored)[0].announced.measure)
    assert 100 * (1 - after / before) == pytest.approx(gain.estimate)
    page = page_text(stored, 100, None)
    assert ("not capacity" in page, "out of rotation" in page, "rounds of two periods" in page) == (True, False, True)
    assert all(announcements.progress(stored, one).as_answer() for one in log if isinstance(one, Crossed))


@pytest.mark.parametrize("step", KINDS)
def test_a_worthless_step_gets_a_clear_answer_and_is_undone(step):
    standing = tuned(step, Effect(), noise=0.02)
    assert verdict_of(standing, step).verdict == "no worthwhile gain"
    assert [one.maybe_on for one in standing.canaries.values()] == [()] * 4


@pytest.mark.parametrize("step", KINDS)
def test_no_step_takes_longer_than_its_time_and_the_verdict_says_what_would_do(step):
    standing = tuned(step, Effect(cpu=0.98), variables={"hotpath_live_seconds": 600}, noise=0.2)
    assert 300 < standing.crossovers[step].seconds <= 610
    assert (verdict_of(standing, step).verdict, "hotpath_live_seconds=" in verdict_of(standing, step).reason) == (
        "inconclusive",
        True,
    )


@settings(max_examples=25)
@given(st.sampled_from([*KINDS, "netfilter,seccomp", "seccomp,netfilter"]), st.integers(2, 7), st.integers())
def test_before_its_verdict_a_step_is_never_on_all_canaries_and_the_control_is_restarted_too(steps, count, seed):
    log = []
    simulate(World(random.Random(seed), dict.fromkeys(KINDS, SAVES)), steps, count, log, hotpath_live_seconds=1000)
    standing, restarted = Standing.of(log[:1]), set()
    for event in log[1:]:
        standing.take(event)
        step = scheduler.current_step(standing)
        having = sum(step in one.on for one in standing.canaries.values())
        assert step in (None, TOTAL) or having <= min(count - 1, (count + 3) // 2)
        restarted |= {event.canary} if isinstance(event, Moved) and event.for_step else set()
        if isinstance(event, Crossed):
            assert all(abs(2 * len(one.changed) - count) <= 1 for one in event.periods)
            assert event.step != "seccomp" or restarted == set(names(count))
            restarted = set()
    assert standing.finished


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_in_both_halves_of_a_round_the_same_hosts_are_restarted_first(count):
    log, restarted, leading = [], [], {}
    tuned("seccomp", count=count, log=log)
    for event in log:
        if isinstance(event, Moved):
            restarted = [*(name for name in restarted if name != event.canary), event.canary]
        elif isinstance(event, Crossed):
            (period,) = event.periods
            first = leading.setdefault((event.step, period.round), set(names(count)) - set(period.changed))
            assert set(restarted[: len(first)]) == first
    assert len(leading) >= 4


def test_after_the_restarts_of_one_step_the_next_waits_for_the_warm_up_once():
    log = []
    simulate(World(random.Random(1)), "network_path,seccomp,netfilter", log=log, hotpath_warmup_seconds=60)
    timed = [one for one in log if isinstance(one, Crossed | Prepared)]
    late = [now for then, now in itertools.pairwise(timed) if isinstance(now, Prepared) and now.at - then.at > 60]
    assert [one.step for one in late] == ["netfilter"]


def test_the_lot_is_drawn_anew_for_each_round():
    periods = tuned("netfilter").crossovers[TOTAL].periods
    assert len({tuple(one.changed) for one in periods if not one.half}) == 6


@pytest.mark.parametrize("step", KINDS)
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("harm", [Effect(0.5, failing=0.1), Effect(0.5, latency=10)], ids=["errors", "latency"])
def test_a_harmful_step_goes_after_one_period_even_if_all_are_to_be_kept_and_the_next_is_measured(step, count, harm):
    world = World(random.Random(1), {step: harm, "network_path": SAVES})
    standing = simulate(world, f"{step},network_path", count, hotpath_keep="all")
    assert (verdict_of(standing, step).verdict, len(standing.crossovers[step].periods)) == ("harmful", 1)
    assert [one.on for one in standing.canaries.values()] == [("network_path",)] * count


def test_a_step_that_takes_its_hosts_out_of_the_balancer_is_harmful():
    standing = tuned("netfilter", Effect(share=0.001))
    assert (verdict_of(standing, "netfilter").verdict, len(standing.crossovers["netfilter"].periods)) == ("harmful", 1)


@pytest.mark.parametrize("harm", [Effect(0.5, failing=0.004), Effect(0.5, latency=1.3)], ids=["errors", "latency"])
def test_a_harm_too_small_for_one_period_still_keeps_the_step_out(harm):
    assert share_kept(many(10, harm)) == 0


@pytest.mark.parametrize("step", KINDS)
@pytest.mark.parametrize(("count", "periods"), [(2, 2), (4, 1)])
def test_so_is_one_that_hangs_the_service_with_its_counters(step, count, periods):
    def hang(period):
        others = {host: one for host, one in period.tallies.items() if host not in period.changed}
        return replace(period, tallies=others, troubles=dict.fromkeys(period.changed, "There was no answer."))

    standing = tuned(step, count=count, spoil=hang)
    assert (verdict_of(standing, step).verdict, len(standing.crossovers[step].periods)) == ("harmful", periods)


@pytest.mark.parametrize("moment", [{"seconds": 0.02, "errors": 2}, {"errors": 600, "median_ms": 400}])
@pytest.mark.parametrize("harm", [{"errors": 100}, {"median_ms": 100}])
def test_one_bad_moment_of_a_control_does_not_turn_the_guard_off(moment, harm):
    def spoil(period):
        control = min(period.tallies.keys() - period.changed)
        bad = dict.fromkeys(period.changed, tally(**harm)) if period.round else {control: tally(**moment)}
        return replace(period, tallies=period.tallies | bad) if period.round or not period.half else period

    assert len(tuned("netfilter", spoil=spoil).crossovers["netfilter"].periods) == 3


def test_a_few_errors_now_and_then_on_any_host_are_not_the_steps_doing():
    dice = random.Random(1)

    def burst(period):
        hit = {host: one for host, one in period.tallies.items() if dice.random() < 0.01}
        hit = {host: replace(one, counts=replace(one.counts, errors=12)) for host, one in hit.items()}
        return replace(period, tallies=period.tallies | hit)

    worlds = (World(random.Random(seed), {"netfilter": SAVES}, spoil=burst) for seed in range(20))
    assert share_kept(simulate(world, **BRIEF) for world in worlds) >= 0.85


def test_an_outage_of_all_hosts_is_not_the_steps_doing():
    def outage(period):
        failing = dict.fromkeys(period.tallies, tally(errors=300, median_ms=200))
        return (
            replace(period, tallies=failing, ailments=dict.fromkeys(failing, "Status 503."))
            if period.round == 1
            else period
        )

    assert tuned("netfilter", spoil=outage).kept("web1") == ("netfilter",)


def test_a_harm_that_shows_only_in_the_total_undoes_every_step():
    world = World(random.Random(1), {"netfilter": SAVES})
    world.spoil = lambda period: spoiling(period.changed[0], lambda _: world.now > 200, errors=100)(period)
    standing = simulate(world, hotpath_keep="all")
    assert (verdict_of(standing, TOTAL).verdict, standing.kept("web1"), "netfilter_state" in decision(standing)) == (
        "harmful",
        (),
        False,
    )
    assert "failed 13.3%" in page_text(standing, 100, None)


@pytest.mark.parametrize("step", KINDS)
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"trouble": RESET}, "went down"),
        ({"rate": 1, "cpu_ms": 50}, "dropped it"),
        ({"seconds": 0.5}, "only 75 requests"),
    ],
)
def test_counters_that_stay_bad_stop_the_run_with_the_cause(step, changes, cause):
    began = []

    def is_bad(period):
        """From a period in which it is a control, or the step would be blamed."""
        began.extend([True] * (period.round > 0 and "web3" not in period.changed))
        return began

    standing = tuned(step, spoil=spoiling("web3", is_bad, **changes))
    assert ([one.canary for one in standing.failures], cause in standing.failure) == (["web3"], True)
    assert [(one.maybe_on, one.evidence[step].verdict.verdict) for one in standing.canaries.values()] == [
        ((), "invalid")
    ] * 4


def test_a_void_period_gives_no_gain_however_good_it_looks():
    def flatter(period):
        is_void = period.round % 3 == 0 and period.half == 0
        cheap = {name: tally(cpu_ms=0.1) for name in period.changed if is_void}
        return replace(period, tallies=period.tallies | cheap, troubles={"web1": RESET} if is_void else {})

    standing = tuned("netfilter", Effect(), spoil=flatter)
    assert (standing.kept("web1"), abs(verdict_of(standing, "netfilter").gain_percent.estimate) < 2) == ((), True)
    assert "periods were void" in " ".join(groups(standing)[0].notes)


def test_a_void_period_is_repeated_without_another_restart():
    log, voids = [], iter([False, True])
    tuned("seccomp", log=log, spoil=spoiling("web2", lambda _: next(voids, False), trouble=RESET))
    second = [place for place, one in enumerate(log) if isinstance(one, Crossed)][1]
    assert [(one.round, one.half) for event in log[second : second + 2] for one in event.periods] == [(0, 1)] * 2


def test_a_step_that_crashes_now_and_then_is_not_kept_for_its_other_periods():
    def crash(period):
        return spoiling(period.changed[0], lambda one: one.round % 2 and one.half, trouble=RESET)(period)

    assert tuned("netfilter", spoil=crash).kept("web1") == ()


@pytest.mark.parametrize(("count", "gaining", "mix"), [(2, 1, 0.03), (3, 1, 0.15), (4, 1, 0.15), (4, 3, 0.15)])
def test_some_canaries_cannot_carry_another(count, gaining, mix):
    effects = {(name, "netfilter"): Effect(cpu=0.8) for name in names(gaining)}
    worlds = (World(random.Random(seed), effects, mix_spread=mix, noise=0.02) for seed in range(10))
    assert share_kept(simulate(world, count=count, hotpath_live_seconds=400) for world in worlds) <= 0.1


@pytest.mark.parametrize("wander", [0.2, 0])
def test_more_traffic_from_the_balancer_is_no_gain_and_is_reported(wander):
    standings = list(many(12, Effect(share=1.2), variables=BRIEF, rate_spread=wander, mix_spread=0.05, slope=-0.7))
    assert share_kept(standings) == 0
    assert "The balancer sent hosts with it +" in " ".join(groups(standings[0])[0].notes)


def test_a_saving_of_five_percent_is_kept_and_announced_without_bias():
    standings = list(many(30, Effect(cpu=0.95), variables=BRIEF, favour=1))
    bias, dummy, holds = bias_of(standings, 5)
    assert (share_kept(standings) >= 0.8, abs(bias) < 1, holds >= 0.9) == (True, True, True)


def test_the_plan_says_that_users_reach_a_host_without_its_protection_and_for_how_long():
    told = " ".join(announcements.plan(planned("seccomp", 4)[1].standing))
    assert [
        words
        for words in ("Real users", "protection is off", "30 min", "A loss.", "api restarted")
        if words not in told
    ] == []
