"""What a tuning does next. Pure: starting, resuming and going back after a failure all follow from the standing."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass, field, replace

from ...module_utils._switches.register import SWITCHES
from .._change.policy import Interruptions
from .designs import order
from .judging.factorial import design
from .judging.looks import EARLY, looks
from .judging.measures import Pair
from .log.model import SIDES, TOTAL, Configuration, Side
from .log.standing import CanaryStanding, Standing

# With the trials of up to seven parts, that makes 30 reboots at most.
_PAIRS_AFTER_PRICING = 6


@dataclass(frozen=True)
class Comparison:
    """One step on top of those kept before it, or all kept steps against none."""

    name: str
    configurations: dict[Side, Configuration]
    repeat: Interruptions
    # The switch that the host flips by itself, once a pair of samples has shown both sides to work.
    flips: str | None = None

    @property
    def steps(self) -> Configuration:
        return self.configurations["after"][len(self.configurations["before"]) :]


@dataclass(frozen=True)
class Move:
    to: Configuration
    # Those whose switches are called.
    steps: Configuration
    repeat: Interruptions = field(default_factory=Interruptions)
    # The comparison whose sample follows.
    for_step: str | None = None
    # Whether it takes back what a failure or an interruption has left.
    puts_back: bool = False
    # For a trial, the parts that `for_step` takes.
    parts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sample:
    step: str
    pair: int
    side: Side
    # For a trial, the parts that it takes.
    parts: list[str] | None = None


@dataclass(frozen=True)
class Alternate:
    comparison: Comparison

    @property
    def step(self) -> str:
        return self.comparison.name


@dataclass(frozen=True)
class Profile:
    """It has a load of its own, because perf would slow a sample."""

    step: str
    side: Side


Load = Sample | Alternate | Profile


def next_action(standing: Standing, name: str) -> Move | Load | None:
    """None while the canary waits for the others or for a verdict, and at the end."""
    if standing.failures:
        return _after_failure(standing, name)
    canary, comparison = standing.canaries[name], comparison_of(standing, name)
    if comparison is None or not _may_sample(canary, comparison):
        return _move(canary, canary.wanted)
    evidence, sides = canary.evidence[comparison.name], comparison.configurations
    if (trials := trials_left(standing, name, comparison.name)) is not None:
        # The last trial's parts are not those that will be chosen.
        return _next_trial(canary, comparison, trials[0]) if trials else _move(canary, canary.chosen)
    if evidence.samples and profiles_left(canary, comparison):
        side = evidence.samples[-1].side
        if side not in evidence.profiles and canary.on == sides[side]:
            return Profile(comparison.name, side)
    if not loads_left(standing, name, comparison):
        return None
    if comparison.flips and len(evidence.samples) >= len(SIDES):
        # No later sample would make up for a profile that an interruption has cost.
        to = sides["after" if "after" in profiles_left(canary, comparison) else "before"]
        return Alternate(comparison) if canary.on == to else Move(to, comparison.steps, for_step=comparison.name)
    pairs = next_look(standing, name, TOTAL) if comparison.name == TOTAL else standing.settings.pairs
    pair, side = order.slots(lot(standing, name, comparison.name), pairs)[len(evidence.samples)]
    if canary.on == sides[side] and (canary.moved_for == comparison.name or comparison.flips):
        return Sample(comparison.name, pair, side)
    # Two samples that shared one switch would not be independent, and would make the interval too narrow.
    if canary.on == sides[side] and not comparison.repeat:
        side = "after" if side == "before" else "before"
    return Move(sides[side], comparison.steps, comparison.repeat, comparison.name)


def lot(standing: Standing, name: str, step: str) -> str:
    return f"{standing.seed} {name} {step}"


def trials_left(standing: Standing, name: str, step: str) -> list[tuple[str, ...]] | None:
    """The parts of each trial that is still to come. None unless the step waits for the prices of its parts."""
    canary = standing.canaries[name]
    evidence = canary.evidence[step]
    if not (trials := [] if step == TOTAL or evidence.priced else design(canary.plan.step(step).part_names)):
        return None
    return order.shuffled(trials, random.Random(lot(standing, name, step)))[len(evidence.trials) :]


def profiles_left(canary: CanaryStanding, comparison: Comparison) -> list[Side]:
    # The total of one step has that step's profiles.
    first, *others = comparison.steps
    if canary.plan.profile_problem or (comparison.name == TOTAL and not others and not is_priced(canary, first)):
        return []
    return [side for side in SIDES if side not in canary.evidence[comparison.name].profiles]


def _next_trial(canary: CanaryStanding, comparison: Comparison, parts: tuple[str, ...]) -> Move | Sample:
    side: Side = "after" if parts else "before"
    if canary.moved_for == comparison.name:
        return Sample(comparison.name, len(canary.evidence[comparison.name].trials) + 1, side, list(parts))
    return Move(comparison.configurations[side], comparison.steps, comparison.repeat, comparison.name, parts=parts)


def putting_back(canary: CanaryStanding, to: Configuration) -> Move | None:
    """What a failed restart left down, or a failed recreation removed, is pending nowhere. So it is asked for."""
    steps = tuple(step for step in canary.maybe_on if step not in to)
    return Move(to, steps, replace(_repeat_of(canary, steps), reboot=False), puts_back=True) if steps else None


def current_step(standing: Standing) -> str | None:
    """The first without a verdict. All canaries get theirs together."""
    canaries = standing.canaries.values()
    for name in standing.step_names:
        if any(canary.evidence[name].verdict is None for canary in canaries):
            return name
    # The samples that chose a step overstate its gain, so even a single one is measured afresh.
    due = any(canary.chosen and not canary.evidence[TOTAL].verdict for canary in canaries)
    return TOTAL if due else None


def is_priced(canary: CanaryStanding, step: str) -> bool:
    return step != TOTAL and len(canary.planned.step(step).parts) > 1


def comparison_of(standing: Standing, name: str) -> Comparison | None:
    canary, step = standing.canaries[name], current_step(standing)
    chosen = canary.chosen
    if step is None or canary.evidence[step].verdict:
        return None
    if step == TOTAL:
        return comparing(standing, name, TOTAL, (), chosen) if chosen else None
    has_work = canary.plan.step(step).changes and not canary.lacking(step)
    return comparing(standing, name, step, chosen, (step,)) if has_work else None


def comparing(standing: Standing, name: str, title: str, base: Configuration, steps: Configuration) -> Comparison:
    canary, after = standing.canaries[name], (*base, *steps)
    added = [canary.plan.step(step) for step in steps]
    switch, *others = {switch for step in added for switch in step.states or [""]}
    # The steps whose place they take are undone for each sample.
    replaced = canary.in_order(_sharing(canary, base, steps))
    repeat, tried = _repeat_of(canary, (*replaced, *steps)), canary.evidence[title].alternation
    is_live = switch in SWITCHES and SWITCHES[switch].timer and not others and not repeat
    is_live = is_live and all(step.can_flip for step in added)
    flips = is_live and standing.settings.alternate_seconds and (tried is None or tried.pairs)
    return Comparison(title, {"before": base, "after": after}, repeat, switch if flips else None)


def entangled(canary: CanaryStanding, move: Move) -> Configuration:
    """The move's steps, with those that it sets anew: they share a switch with it, or its reboot may wipe them."""
    present = canary.in_order([*canary.maybe_on, *move.to])
    steps = canary.in_order([*move.steps, *_sharing(canary, present, move.steps)])
    reboots = _repeat_of(canary, steps).reboot
    return canary.in_order([*steps, *(step for step in move.to if reboots and canary.plan.step(step).own)])


def next_look(standing: Standing, name: str, step: str) -> int:
    canary = standing.canaries[name]
    if step == TOTAL:
        return total_pairs(standing, name, canary.chosen)
    return next(pairs for pairs in looks(standing.settings) if pairs > canary.evidence[step].looked_at)


def total_pairs(standing: Standing, name: str, kept: Configuration) -> int:
    """Two thirds of what the most demanding step took, or may take, give about as narrow an interval.

    To stop by the total's own samples would skew it.
    """
    canary, most = standing.canaries[name], standing.settings.pairs
    if any(is_priced(canary, step) for step in kept):
        return min(_PAIRS_AFTER_PRICING, most)
    sampled = [step for step in kept if not canary.evidence[step].is_alternated]
    taken = (next_look(standing, name, step) if canary.evidence[step].verdict else most for step in sampled)
    return min(max(math.ceil(2 * max(taken, default=0) / 3), EARLY[0]), most)


def judged_pairs(standing: Standing, name: str, step: str) -> list[Pair]:
    """Those of the look that is due, or that gave the verdict. A resumed tuning may hold more."""
    evidence = standing.canaries[name].evidence[step]
    is_whole = evidence.is_alternated or step == TOTAL
    return evidence.pairs if is_whole else evidence.pairs[: next_look(standing, name, step)]


def loads_left(standing: Standing, name: str, comparison: Comparison) -> int:
    """Until the step's next look, without its profiles."""
    evidence = standing.canaries[name].evidence[comparison.name]
    if (trials := trials_left(standing, name, comparison.name)) is not None:
        return len(trials)
    if comparison.flips:
        return max(len(SIDES) - len(evidence.samples), 0) + (evidence.alternation is None)
    return max(2 * next_look(standing, name, comparison.name) - len(evidence.samples), 0)


def turns(standing: Standing, name: str) -> int:
    """Before the next look. In a turn the canary makes any moves, and then at most one load follows."""
    if next_action(standing, name) is None:
        return 0
    canary, comparison = standing.canaries[name], comparison_of(standing, name)
    if standing.failures or comparison is None or not (left := loads_left(standing, name, comparison)):
        return 1
    if trials := trials_left(standing, name, comparison.name):
        return left + bool(trials[-1])
    return left + len(profiles_left(canary, comparison))


def _sharing(canary: CanaryStanding, among: Configuration, steps: Configuration) -> set[str]:
    switches = canary.plan.deciding(steps).keys()
    return {step for step in among if switches & canary.plan.step(step).states.keys()}


def _may_sample(canary: CanaryStanding, comparison: Comparison) -> bool:
    """The steps kept before it come first, in a move of their own, so that a failure there is not the new step's."""
    return canary.on in comparison.configurations.values()


def _move(canary: CanaryStanding, to: Configuration) -> Move | None:
    return None if canary.on == to else Move(to, canary.in_order(set(canary.on) ^ set(to)))


def _after_failure(standing: Standing, name: str) -> Move | None:
    if any(failure.halts for failure in standing.failures):
        return None
    failed = standing.failures[0].canary
    # No other canary is restarted while that one may be down.
    if failed and failed != name and standing.in_hand(failed):
        return None
    return putting_back(standing.canaries[name], standing.kept(name))


def _repeat_of(canary: CanaryStanding, steps: Configuration) -> Interruptions:
    return Interruptions.of_all(canary.plan.step(step).repeat for step in steps)
