"""The course of tunings of any shape: undisturbed, killed anywhere, and with any call failing."""

import contextlib
from dataclasses import replace
from itertools import pairwise, product
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal, Reverted, Unreachable
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.designs.pairs import slots
from plugins.plugin_utils._tune.judging.budget import EARLY
from plugins.plugin_utils._tune.log.model import SIDES, TOTAL, Continued, Sampled, measured_steps
from tests.support.tunings import Tuning, canary
from tests.unit.model_host import LIVE, REBOOTS, RECREATES, RESTARTS, Effect, Fuse, Killed, ModelHost

STEPS = ["seccomp", "seccomp,netfilter", "[[seccomp,netfilter]]", "netfilter,cpu_mitigations,seccomp"]
effects = st.fixed_dictionaries(
    {
        "seccomp": st.sampled_from([RESTARTS, RECREATES, LIVE, Effect(changes=())]),
        "cpu_mitigations": st.just(REBOOTS),
    }
)
shapes = st.fixed_dictionaries(
    {
        "steps": st.sampled_from(STEPS),
        "hosts": st.lists(effects, min_size=1, max_size=2),
        "idle": st.sets(st.sampled_from(["seccomp", "netfilter"])),
        "hotpath_pairs": st.sampled_from([2, 3, 5]),
        "hotpath_alternate_seconds": st.sampled_from([60, 0]),
        "hotpath_profile": st.booleans(),
        "seed": st.integers(0, 99).map(str),
        "hotpath_health_url": st.sampled_from(["", "http://api/"]),
    }
)
# Hypothesis would prefer the first points of a tuning.
places = st.randoms(use_true_random=True)


def tuning_of(shape):
    variables = {name: value for name, value in shape.items() if name.startswith("hotpath_")}
    hosts = zip("ab", shape["hosts"], strict=False)
    tuning = Tuning(**{name: canary(shape["steps"], ModelHost(**own), **variables) for name, own in hosts})
    tuning.seed = shape["seed"]
    return tuning


def rate_of(shape):
    return lambda _, switched: 1000 + 200 * len(switched.keys() - shape["idle"])


def whole(shape):
    """An undisturbed run, and the points that it passed."""
    points = []
    return tuning_of(shape).watch(lambda *point: points.append(point)).run(rate_of(shape)), points


def findings(tuning):
    return {
        (name, step): replace(
            evidence,
            samples=[replace(sample, at=0) for sample in evidence.samples],
            alternation=evidence.alternation and replace(evidence.alternation, at=0),
        )
        for name, one in tuning.standing.canaries.items()
        for step, evidence in one.evidence.items()
        if evidence.samples or evidence.verdict
    }


def switches_of(tuning, name, steps):
    return {switch for step in steps for switch in tuning.standing.canaries[name].plan.step(step).states}


def alternates(shape, tuning, name, step):
    """A step that changes nothing but the running kernel's firewall does."""
    steps = tuning.standing.canaries[name].chosen if step == TOTAL else (step,)
    return steps == ("netfilter",) and shape["hotpath_alternate_seconds"] > 0


def require_independent(shape, tuning, loads):
    for name in {load.canary for load in loads}:
        for earlier, later in pairwise(load for load in loads if load.canary == name):
            # The sample that opens an alternation takes the canary as the step before has left it.
            opens = alternates(shape, tuning, name, later.step) and later.step != earlier.step
            assert opens or earlier.disturbances < later.disturbances, "two samples shared a switch"


@given(st.text(), st.integers(2, 200))
def test_each_pair_has_both_sides_and_every_look_has_whole_pairs(lot, pairs):
    drawn = slots(lot, pairs)
    for look in (1, *(one for one in EARLY if one < pairs), pairs):
        assert sorted(drawn[: 2 * look]) == sorted(product(range(1, look + 1), SIDES))


def test_no_place_in_the_order_favours_a_side_and_blocks_are_uneven():
    drawn = [slots(str(lot), 12) for lot in range(2000)]
    for place in range(24):
        assert fmean(one[place][1] == "after" for one in drawn) == pytest.approx(0.5, abs=0.04)
    # How far the two samples of a pair can lie apart tells the length of their block.
    spans = {abs(one.index((pair, "before")) - one.index((pair, "after"))) for one in drawn for pair in range(1, 13)}
    assert spans == {1, 2, 3, 4, 5}


@settings(max_examples=50)
@given(shapes)
def test_each_sample_has_its_own_switch_and_the_state_of_its_side(shape):
    tuning, dummy = whole(shape)
    standing = tuning.standing
    assert tuning.problem == ""
    require_independent(shape, tuning, tuning.loads)
    for load in [*tuning.loads, *tuning.slices]:
        one, step = standing.canaries[load.canary], load.step
        earlier = [] if step == TOTAL else standing.step_names[: standing.step_names.index(step)]
        added = [] if load.side == "before" else one.chosen if step == TOTAL else [step]
        wanted = switches_of(tuning, load.canary, [*(name for name in one.chosen if name in earlier), *added])
        host = tuning.canaries[load.canary].host
        assert set(load.settings) == {switch for switch in wanted if host.effects[switch].changes}
    for (name, step), evidence in findings(tuning).items():
        assert evidence.is_alternated == alternates(shape, tuning, name, step)
        # Without noise, the first look settles a step, but keeps it only where it is the only one.
        is_held = evidence.verdict.chosen and measured_steps(one.plan for one in standing.canaries.values()) > 1
        pairs = 1 if evidence.is_alternated else min(shape["hotpath_pairs"], 6 if is_held else 4)
        assert len(evidence.samples) == (0 if evidence.verdict.verdict == "nothing to change" else 2 * pairs)
        has_own = evidence.samples and (step != TOTAL or len(standing.canaries[name].chosen) > 1)
        assert len(evidence.profiles) == (2 if has_own and shape["hotpath_profile"] else 0)


@settings(max_examples=50)
@given(shapes)
def test_a_round_has_just_the_turns_that_it_needs(shape):
    tuning, dummy = whole(shape)
    measured = {event.step for event in tuning.results.log if isinstance(event, Sampled)}
    continued = [event for event in tuning.results.log if isinstance(event, Continued)]
    assert tuning.idle_turns == 0
    # One for each look, and one to leave the canaries as the last verdict says.
    assert tuning.rounds <= len(measured) + len({(one.step, one.pairs) for one in continued}) + 1


@given(shapes, places, st.integers(1, 3))
def test_a_tuning_that_is_killed_anywhere_ends_like_one_that_is_not(shape, dice, kills):
    expected, points = whole(shape)
    tuning, loads = tuning_of(shape), []
    for kill in range(kills + 1):
        if kill < kills:
            # The later kills come early, while the run puts back what the earlier one left.
            tuning.watch(Fuse(Killed, dice.randrange(30 if kill else len(points))))
        with contextlib.suppress(Killed):
            tuning.run(rate_of(shape))
        loads += tuning.loads
        if tuning.results and tuning.standing.finished:
            break
        for name, switched in tuning.switched.items():
            assert not switched or switched <= switches_of(tuning, name, tuning.standing.canaries[name].maybe_on)
        tuning = tuning.again()
    assert (tuning.problem, tuning.switched) == ("", expected.switched)
    assert findings(tuning) == findings(expected)
    assert decision(tuning.standing) == decision(expected.standing)
    assert all(one.host.serves for one in tuning.canaries.values())
    # A kill costs each canary at most the samples of an unfinished block.
    assert len(loads) <= len(expected.loads) + 5 * kills * len(shape["hosts"])
    require_independent(shape, tuning, loads)


@pytest.mark.parametrize("samples", [7, 8, 9, 12, 15])
def test_a_step_that_early_looks_leave_open_ends_the_same_wherever_it_is_killed(samples):
    def noisy(tuning):
        """A sample that is taken again gives what it gave before."""

        def rate(name, switched):
            taken = len(tuning.standing.canaries[name].evidence["seccomp"].samples)
            return [1000, 1500, 1100][taken % 3] * (1.3 if switched else 1)

        return rate

    expected, earlier = (Tuning(a=canary("seccomp", hotpath_profile=False, hotpath_pairs=8)) for dummy in range(2))
    expected.clock = earlier.clock = lambda: 2e9
    expected.run(noisy(expected))
    assert [event.pairs for event in expected.results.log if isinstance(event, Continued)] == [4, 6]
    assert (len(findings(expected)["a", "seccomp"].samples), expected.idle_turns) == (16, 0)
    again = earlier.killed(samples, noisy(earlier)).again()
    assert findings(again.run(noisy(again))) == findings(expected)
    assert 0 <= len(again.loads) - (len(expected.loads) - samples) <= 5, "at most the samples of an unfinished block"


def can_fail_with(error):
    def counts(call, phase):
        if error in (Refusal, Reverted):
            return (call, phase) == ("switch", "before")
        return call not in ("save", "survey", "profile_problem", "profile")

    return counts


def failing(shape, points, dice, error, lost=False):
    """A run in which the call at one of the points fails. A host that is lost answers no later call either."""
    counts, tuning = can_fail_with(error), tuning_of(shape)
    points = [point for point in points if counts(*point)]
    fuse = Fuse(error("It broke."), dice.randrange(len(points) or 1), counts)

    def hook_of(host):
        def hook(*point):
            try:
                fuse(*point)
            except error:
                host.gone = lost
                raise

        return hook

    tuning.watch(fuse)
    for one in tuning.canaries.values():
        one.host.hook = hook_of(one.host)
    try:
        return tuning.run(rate_of(shape))
    except error:
        assert tuning.results is None, "only the plan may raise"
        assert not any(tuning.switched.values())
        return None


@given(shapes, places, st.sampled_from([HostError, Unreachable, Refusal, Reverted]))
def test_after_one_failed_call_every_canary_is_put_back_and_the_next_run_finishes(shape, dice, error):
    expected, points = whole(shape)
    if not (tuning := failing(shape, points, dice, error)) or not tuning.loads:
        return
    assert "It broke." in tuning.problem
    assert tuning.in_hand == {}
    for name, one in tuning.canaries.items():
        kept = tuning.standing.kept(name)
        assert one.host.switched == {
            switch for switch in switches_of(tuning, name, kept) if one.host.effects[switch].changes
        }
        assert one.host.serves
        assert not kept or f"{', '.join(kept)} on {name}" in tuning.problem.partition("Kept so far")[2]
    again = tuning.again().run(rate_of(shape))
    assert (again.problem, again.switched, findings(again)) == ("", expected.switched, findings(expected))


@given(shapes, places)
def test_a_canary_that_is_lost_is_named_with_all_that_may_be_switched_there(shape, dice):
    if not (tuning := failing(shape, whole(shape)[1], dice, Unreachable, lost=True)):
        return
    left = tuning.problem.partition("may still be switched: ")[2].partition(".")[0]
    named = {name: set(part.split(", ")) for part, dummy, name in (one.partition(" on ") for one in left.split("; "))}
    for name, one in tuning.canaries.items():
        assert one.host.switched <= named.get(name, set()) | switches_of(tuning, name, tuning.standing.kept(name))
        assert one.host.serves or name in named


@pytest.mark.parametrize("profiles", [True, False])
def test_each_step_stands_on_those_kept_and_the_total_is_measured(profiles):
    tuning = Tuning(api=canary(hotpath_profile=profiles)).run()
    assert tuning.switched == {"api": {"seccomp", "netfilter"}}
    steps = [tuning.standing.canaries["api"].evidence[name] for name in ("seccomp", "netfilter", TOTAL)]
    assert [step.verdict.gain_percent.estimate for step in steps] == pytest.approx([20, 100 / 6, 40])
    assert [step.verdict.confidence for step in steps] == [0.975, 0.975, 0.95]
    assert [len(step.samples) for step in steps] == [12, 2, 8]
    assert [len(step.pairs) for step in steps] == [6, 15, 4]
