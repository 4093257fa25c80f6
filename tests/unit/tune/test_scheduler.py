"""The course of tunings of any shape: undisturbed, killed anywhere, and with any call failing."""

import contextlib
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal, Reverted
from plugins.plugin_utils._remote import Unreachable
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.model import TOTAL, Continued, Sampled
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
        "hotpath_health_url": st.sampled_from(["", "http://api/"]),
    }
)
# Hypothesis would prefer the first points of a tuning.
places = st.randoms(use_true_random=True)


def tuning_of(shape):
    variables = {name: value for name, value in shape.items() if name.startswith("hotpath_")}
    hosts = zip("ab", shape["hosts"], strict=False)
    return Tuning(**{name: canary(shape["steps"], ModelHost(**own), **variables) for name, own in hosts})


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


def alternates(shape, step):
    return step == "netfilter" and shape["hotpath_alternate_seconds"] > 0


def require_independent(shape, loads):
    for name in {load.canary for load in loads}:
        for earlier, later in pairwise(load for load in loads if load.canary == name):
            # The sample that opens an alternation takes the canary as the step before has left it.
            opens = alternates(shape, later.step) and later.side == "before"
            assert opens or earlier.disturbances < later.disturbances, "two samples shared a switch"


@given(st.integers(2, 200))
def test_each_pair_has_both_sides_and_pairs_alternate(pairs):
    order = [scheduler.slot(index) for index in range(2 * pairs)]
    assert [pair for pair, _ in order] == sorted([*range(1, pairs + 1)] * 2)
    assert "".join(side[0] for _, side in order) == ("baab" * pairs)[: 2 * pairs]


@settings(max_examples=50)
@given(shapes)
def test_each_sample_has_its_own_switch_and_the_state_of_its_side(shape):
    tuning, _ = whole(shape)
    standing = tuning.standing
    assert tuning.problem == ""
    require_independent(shape, tuning.loads)
    for load in [*tuning.loads, *tuning.slices]:
        one, step = standing.canaries[load.canary], load.step
        earlier = [] if step == TOTAL else standing.step_names[: standing.step_names.index(step)]
        added = [] if load.side == "before" else one.chosen if step == TOTAL else [step]
        wanted = switches_of(tuning, load.canary, [*(name for name in one.chosen if name in earlier), *added])
        host = tuning.canaries[load.canary].host
        assert set(load.settings) == {switch for switch in wanted if host.effects[switch].changes}
    for (_, step), evidence in findings(tuning).items():
        assert evidence.is_alternated == alternates(shape, step)
        # Without noise, the first look settles a step.
        pairs = 1 if evidence.is_alternated else min(shape["hotpath_pairs"], 4)
        assert len(evidence.samples) == (0 if evidence.verdict.verdict == "nothing to change" else 2 * pairs)
        assert len(evidence.profiles) == (2 if evidence.samples and shape["hotpath_profile"] else 0)


@settings(max_examples=50)
@given(shapes)
def test_a_round_has_just_the_turns_that_it_needs(shape):
    tuning, _ = whole(shape)
    measured = {event.step for event in tuning.results.log if isinstance(event, Sampled)}
    assert tuning.idle_turns == 0
    # The last step that is kept takes one more.
    assert tuning.rounds <= len(measured) + 1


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
    # A kill costs each canary at most half a pair, or a pair whose profile is missing.
    assert len(loads) <= len(expected.loads) + 2 * kills * len(shape["hosts"])
    require_independent(shape, loads)


@pytest.mark.parametrize("samples", [7, 8, 9, 12, 15])
def test_a_step_that_early_looks_leave_open_ends_the_same_wherever_it_is_killed(samples):
    def noisy(tuning):
        """A sample that is taken again gives what it gave before."""

        def rate(name, switched):
            taken = len(tuning.standing.canaries[name].evidence["seccomp"].samples)
            return [1000, 1500, 1100][taken % 3] * (1.3 if switched else 1)

        return rate

    expected, earlier = (Tuning(a=canary("seccomp", hotpath_profile=False)) for _ in range(2))
    expected.run(noisy(expected))
    assert [event.pairs for event in expected.results.log if isinstance(event, Continued)] == [4, 6]
    assert (len(expected.loads), expected.idle_turns) == (16, 0)
    again = earlier.killed(samples, noisy(earlier)).again()
    assert findings(again.run(noisy(again))) == findings(expected)
    assert len(again.loads) == 16 - samples // 2 * 2


def can_fail_with(error):
    def counts(call, phase):
        if error in (Refusal, Reverted):
            return (call, phase) == ("switch", "before")
        return call not in ("save", "survey", "profile_problem", "profile")

    return counts


def failing(shape, dice, error, lost=False):
    """A run in which one call fails. A host that is lost answers no later call either."""
    counts, tuning = can_fail_with(error), tuning_of(shape)
    points = [point for point in whole(shape)[1] if counts(*point)]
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
    if not (tuning := failing(shape, dice, error)) or not tuning.loads:
        return
    assert "It broke." in tuning.problem
    assert "may still be switched" not in tuning.problem
    for name, one in tuning.canaries.items():
        kept = tuning.standing.kept(name)
        assert one.host.switched == {
            switch for switch in switches_of(tuning, name, kept) if one.host.effects[switch].changes
        }
        assert one.host.serves
        assert not kept or f"{', '.join(kept)} on {name}" in tuning.problem.partition("Kept so far")[2]
    again, expected = tuning.again().run(rate_of(shape)), whole(shape)[0]
    assert (again.problem, again.switched, findings(again)) == ("", expected.switched, findings(expected))


@given(shapes, places)
def test_a_canary_that_is_lost_is_named_with_all_that_may_be_switched_there(shape, dice):
    if not (tuning := failing(shape, dice, Unreachable, lost=True)):
        return
    left = tuning.problem.partition("may still be switched: ")[2].partition(".")[0]
    named = {name: set(part.split(", ")) for part, _, name in (one.partition(" on ") for one in left.split("; "))}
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
    assert [len(step.samples) for step in steps] == [8, 2, 8]
    assert [len(step.pairs) for step in steps] == [4, 15, 4]
