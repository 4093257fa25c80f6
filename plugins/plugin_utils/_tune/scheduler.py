"""What a tuning does next, and what is left. Pure: starting, resuming and going back all follow from the standing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from ...module_utils._switches.register import SWITCHES
from .designs.alternation import Alternation
from .designs.crossover import Crossover
from .designs.design import Design, Move, Observation
from .designs.pairs import Pairs
from .designs.pricing import Pricing
from .log.model import TOTAL, Configuration
from .log.standing import CanaryStanding, Standing

# A step gets the first that fits.
_DESIGNS = (Crossover, Pricing, Alternation, Pairs)
# Until one has been timed.
_REBOOT_SECONDS = 90


def next_action(standing: Standing, name: str) -> Move | Observation | None:
    """None while the canary waits for the others or for a verdict, and at the end."""
    if standing.failures:
        return _after_failure(standing, name)
    canary, design = standing.canaries[name], current_design(standing, name)
    if design and canary.on in design.sides.values():
        return design.next_action()
    # The steps kept before it come first, in a move of their own, so that a failure there is not the new step's.
    to = canary.wanted
    if TOTAL in standing.harms or standing.harms.keys() & set(canary.on):
        # It may have left the service down.
        return putting_back(canary, to)
    return None if canary.on == to else Move(to, canary.in_order(set(canary.on) ^ set(to)))


def turns(standing: Standing, name: str) -> int:
    """Before the judge's next look."""
    if next_action(standing, name) is None:
        return 0
    design = None if standing.failures else current_design(standing, name)
    return effort.turns if design and (effort := design.effort()).due else 1


def current_step(standing: Standing) -> str | None:
    """The first without a verdict. All canaries get theirs together."""
    canaries = standing.canaries.values()
    for name in standing.step_names:
        if any(canary.evidence[name].verdict is None for canary in canaries):
            return name
    # The samples that chose a step overstate its gain, so even a single one is measured afresh.
    due = any(canary.chosen and not canary.evidence[TOTAL].verdict for canary in canaries)
    return TOTAL if due else None


def current_design(standing: Standing, name: str) -> Design | None:
    """None where the canary has nothing to measure for the current step."""
    canary, step = standing.canaries[name], current_step(standing)
    if step is None or canary.evidence[step].verdict:
        return None
    if step == TOTAL:
        return design_for(standing, name, TOTAL, (), canary.chosen) if canary.chosen else None
    has_work = canary.plan.step(step).changes and not canary.lacking(step)
    return design_for(standing, name, step, canary.chosen, (step,)) if has_work else None


def design_for(standing: Standing, name: str, step: str, base: Configuration, added: Configuration) -> Design:
    return next(design for kind in _DESIGNS if (design := kind(standing, name, step, base, added)).fits())


def putting_back(canary: CanaryStanding, to: Configuration) -> Move | None:
    """What a failed restart left down, or a failed recreation removed, is pending nowhere. So it is asked for."""
    steps = tuple(step for step in canary.maybe_on if step not in to)
    return Move(to, steps, replace(canary.plan.repeat_of(steps), reboot=False), puts_back=True) if steps else None


def entangled(canary: CanaryStanding, move: Move) -> Configuration:
    """The move's steps, with those that it sets anew: they share a switch with it, or its reboot may wipe them."""
    steps = canary.in_order([*move.steps, *canary.plan.sharing((*canary.maybe_on, *move.to), move.steps)])
    reboots = canary.plan.repeat_of(steps).reboot
    return canary.in_order([*steps, *(step for step in move.to if reboots and canary.plan.step(step).own)])


def _after_failure(standing: Standing, name: str) -> Move | None:
    if any(failure.halts for failure in standing.failures):
        return None
    failed = standing.failures[0].canary
    # No other canary is restarted while that one may be down.
    if failed and failed != name and standing.in_hand(failed):
        return None
    return putting_back(standing.canaries[name], standing.kept(name))


class Work:
    """Of one step on one canary."""

    def __init__(self, design: Design) -> None:
        self.design, self.effort = design, design.effort()
        evidence, sample = design.evidence, design.canary.plan.source.seconds
        windows = [*[sample] * self.effort.samples, *self.effort.other_windows]
        left = [] if evidence.verdict else windows[len(evidence.samples) + evidence.is_alternated :]
        profiles = [sample for dummy in self.effort.profiles_left if left]
        self.planned, self.left, self.profiles_left = len(windows), len(left), len(profiles)
        # Without any switching.
        self.seconds = sum(left + profiles)

    @property
    def interruptions(self) -> int:
        """One for each sample, and one to leave the step as its verdict says."""
        plan = self.design.canary.plan
        shared = plan.deciding(self.design.sides["before"]).keys() & plan.deciding(self.design.added)
        # A step that it replaces may first be undone, with an interruption of its own.
        return (self.left + 1) * (1 + any(SWITCHES[switch].cumulative for switch in shared))


def work_of(standing: Standing) -> Iterator[Work]:
    """If every step that is not judged yet is kept."""
    for name, canary in standing.canaries.items():
        steps = tuple(step.name for step in canary.plan.steps if step.changes)
        for place, step in enumerate(steps):
            yield Work(design_for(standing, name, step, steps[:place], (step,)))
        possible = tuple(step for step in steps if step in canary.chosen or not canary.evidence[step].verdict)
        if standing.settings.keep != "none" and possible:
            yield Work(design_for(standing, name, TOTAL, (), possible))


def seconds_left(standing: Standing, work: Sequence[Work]) -> float | None:
    """None until a window has been timed."""
    around = {
        design.step: (design.repeat.reboot, max(seconds - design.canary.plan.source.seconds, 0))
        for design in (one.design for one in work)
        if (seconds := standing.seconds_for(design.step)) is not None
    }
    if not around:
        return None

    def around_each(design: Design) -> float:
        if design.step in around:
            return around[design.step][1]
        alike = [seconds for reboots, seconds in around.values() if reboots == design.repeat.reboot]
        return fmean(alike) if alike else _REBOOT_SECONDS * design.repeat.reboot

    return sum(one.seconds + (one.left + one.profiles_left) * around_each(one.design) for one in work)
