"""The timetable of an alternation, its blocks, and whether the interval from them is honest."""

import math
import random
from dataclasses import asdict
from statistics import fmean

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from plugins.module_utils._core.cpu_time import Use
from plugins.module_utils._measure.load.run import InvalidRun
from plugins.module_utils._measure.load.settings import windows_of
from plugins.plugin_utils._sources.figures import Figures, ServerCpu
from plugins.plugin_utils._sources.synthetic import slices
from plugins.plugin_utils._sources.synthetic.slices import BLOCKS, FEWEST_BLOCKS, Pace, Slice
from plugins.plugin_utils._tune.designs.alternation import Seconds
from plugins.plugin_utils._tune.judging.verdicts import Look
from plugins.plugin_utils._tune.log.model import Settings

LATENCY = {"p50": 0.5, "p90": 0.8, "p99": 1.0}
SIDES = st.lists(st.sampled_from(["01", "10"]), min_size=FEWEST_BLOCKS, max_size=70).map("".join)
RUNS = 400
QUICK, STALLED = {1000: 980, 4000: 20}, {1000: 800, 53_000: 200}


def pace(rate=20_000, p99=1.0, connections=64, tls=False):
    return Pace.of([Figures(rate, LATENCY | {"p99": p99}, ServerCpu(1, 50), [])], connections, tls)


def a_slice(rate, latencies=QUICK, user=0.75):  # pylint: disable=dangerous-default-value
    return Slice(rate, latencies, Use(user, 1 - user), 1000, 0)


def judged(sides, taken):
    return Look({"api": slices.blocks(sides, taken)}, Seconds(Settings(8, 2, "paying", "throughput", 60))).at_step()


def rates_of(blocks):
    return [[side.requests_per_second for side in block] for block in blocks]


@given(
    st.builds(pace, st.floats(10, 1e6), st.floats(0.01, 500), st.integers(1, 2000), st.booleans()),
    st.floats(0, 2),
    st.floats(0, 0.5),
    st.integers(1, 3600),
)
def test_a_schedule_fits_its_time_suits_the_clients_and_keeps_flips_and_loads_apart(paced, flip, doubt, total):
    try:
        planned = slices.schedule(paced, flip, doubt, total, 1000, seed=total)
    except InvalidRun:
        assume(False)
    windows = windows_of(asdict(planned) | {"count": len(planned.sides)})
    assert total - 2 * planned.period < len(windows) * planned.period <= total
    assert {planned.sides[at : at + 2] for at in range(0, len(windows), 2)} <= {"01", "10"}
    flip_begins = windows[1].begin - planned.lead
    assert windows[0].end + paced.drain + doubt < flip_begins
    assert flip_begins + flip < windows[1].begin - planned.margin <= windows[1].begin - doubt


def test_the_longest_alternation_of_a_fast_service_is_one_that_the_clients_take():
    planned = slices.schedule(pace(), 0.005, 0, 3600, 1000, seed=0)
    assert len(windows_of(asdict(planned) | {"count": len(planned.sides)})) == 10_000


def test_too_little_time_names_a_time_that_is_enough():
    with pytest.raises(InvalidRun, match="hotpath_alternate_seconds=") as refused:
        slices.schedule(pace(), 3, 0, 60, 0, seed=0)
    advised = int(str(refused.value).partition("=")[2].split()[0])
    assert len(slices.schedule(pace(), 3, 0, advised, 0, seed=0).sides) == 2 * BLOCKS


def test_no_time_is_advised_that_would_be_refused():
    with pytest.raises(InvalidRun, match="alternating takes too long"):
        slices.schedule(pace(), 100, 0, 60, 0, seed=0)


def test_the_pace_is_that_of_the_slower_side():
    quick, slow = (
        Figures(rate, LATENCY | {"p99": p99}, ServerCpu(1, 50), []) for rate, p99 in ((20_000, 1), (100, 50))
    )
    paced = Pace.of([quick, slow], 64, tls=False)
    assert (paced.seconds, paced.drain, paced.settle > 0.1) == (2, 0.05, True)
    assert pace(connections=400, tls=True).settle > 1 > pace(connections=400).settle


@given(SIDES, st.sets(st.integers(0, 139), max_size=25))
def test_blocks_are_even_runs_of_whole_pairs(sides, missed):
    """A rate tells its pair and its side."""
    taken = [None if at in missed else a_slice(100 + at // 2 + 1000 * int(side)) for at, side in enumerate(sides)]
    whole = [100 + pair for pair in range(len(sides) // 2) if not {2 * pair, 2 * pair + 1} & missed]
    if len(whole) < max(FEWEST_BLOCKS, 0.75 * len(sides) / 2):
        with pytest.raises(InvalidRun, match=f"only {len(whole)} of {len(sides) // 2} pairs"):
            slices.blocks(sides, taken)
        return
    blocks = rates_of(slices.blocks(sides, taken))
    assert len(blocks) == min(BLOCKS, len(whole))
    least = len(whole) // len(blocks)
    for before, after in blocks:
        (size,) = {len(run) for run in (whole[:least], whole[: least + 1]) if abs(fmean(run) - before) < 0.01}
        assert after - before == pytest.approx(1000, abs=0.02)
        del whole[:size]
    assert whole == []


def test_a_block_has_the_cpu_time_of_all_its_requests():
    one, other = a_slice(1000, {1000: 1000}, 1), a_slice(3000, {1000: 970, 4000: 30}, 0)
    (before, dummy), *dummy = slices.blocks("01" * 30, [one, one, other, other] * 15)
    assert (before.requests_per_second, before.latency_ms["p99"], before.server_cpu) == (2000, 4, ServerCpu(500, 50))


@pytest.mark.parametrize("stalls", [range(1, 150, 20), range(1, 16, 2)], ids=["spread", "together"])
@pytest.mark.parametrize("next_is_late", [False, True])
def test_a_stall_in_one_slice_of_ten_shows_in_the_p99_and_the_step_is_not_kept(stalls, next_is_late):
    """In an average of the slices' p99 it would hardly show."""
    taken = [a_slice(1200, STALLED if at in stalls else QUICK) if at % 2 else a_slice(1000) for at in range(150)]
    for at in stalls if next_is_late else ():
        taken[at - 1] = None
    verdict = judged("01" * 75, taken)
    assert (verdict.chosen, verdict.p99_change_percent.estimate) == (False, pytest.approx(100 * 53 / 4 - 100))


def alike(dice, count, memory=0.9, spread=0.05):
    level = dice.gauss(0, spread)
    return [level := memory * level + dice.gauss(0, spread * math.sqrt(1 - memory**2)) for dummy in range(count)]


def drifting(dice, count):
    return [0.5 * at / count + level for at, level in enumerate(alike(dice, count, 0.5, 0.005))]


def with_a_busy_neighbour(dice, count):
    is_busy = False
    return [dice.gauss(-0.4 * (is_busy := is_busy != (dice.random() < 0.05)), 0.02) for dummy in range(count)]


def recurring(dice, count):
    """In step with the pairs, and with turns of before, after, after, before."""
    return [dice.gauss(0.05 * (at % 2) + 0.05 * (at % 4 in (1, 2)), 0.02) for at in range(count)]


def alternations(noise, factor=1.0, missed=0.0, runs=RUNS):
    """The gain of each of many alternations of a minute. `noise` gives the logarithm of each slice's share."""
    dice = random.Random(1)
    for run in range(runs):
        sides = slices.schedule(pace(), 0.1, 0.01, 60, 0, seed=run).sides
        taken = [
            None if side == "1" and dice.random() < missed else a_slice(20_000 * factor ** int(side) * math.exp(level))
            for side, level in zip(sides, noise(dice, len(sides)), strict=True)
        ]
        yield judged(sides, taken)


def misses(verdicts, truth):
    return sum(not one.gain_percent.low <= truth <= one.gain_percent.high for one in verdicts)


@pytest.mark.parametrize(
    ("noise", "missed"), [(alike, 0), (with_a_busy_neighbour, 0), (recurring, 0), (drifting, 0.08)]
)
def test_an_a_a_test_calls_a_difference_about_once_in_twenty(noise, missed):
    verdicts = list(alternations(noise, missed=missed))
    called, kept = misses(verdicts, 0), sum(one.chosen for one in verdicts)
    print(f"{noise.__name__}, {missed:.0%} of flips missed: of {RUNS} runs, {called} called a difference, {kept} kept")
    # Two and a half standard deviations around 5%.
    assert 9 <= called <= 31
    assert kept <= 0.025 * RUNS


def test_a_small_gain_is_found_and_lies_in_its_interval():
    verdicts = list(alternations(alike, factor=1.03, runs=100))
    missed, found = misses(verdicts, 3), sum(one.chosen for one in verdicts)
    width = fmean(one.gain_percent.high - one.gain_percent.low for one in verdicts) / 2
    print(f"+3%: of 100 runs, {found} kept it and {missed} intervals missed it; they were ±{width:.2f}% on average")
    assert missed <= 10
    assert found >= 95
