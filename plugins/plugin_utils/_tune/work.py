"""What is left of a tuning, and how long that takes at most. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import fmean

from ...module_utils._switches.register import SWITCHES
from .designs.design import Design
from .log.model import TOTAL
from .log.standing import Standing
from .scheduler import design_for

# Until one has been timed.
_REBOOT_SECONDS = 90


class Work:
    """Of one step on one canary."""

    def __init__(self, design: Design) -> None:
        self.design, self.effort = design, design.effort()
        evidence, sample = design.evidence, design.canary.plan.source.seconds
        windows = [*[sample] * self.effort.samples, *self.effort.other_windows]
        left = [] if evidence.verdict else windows[len(evidence.samples) + evidence.is_alternated :]
        profiles = [sample for _ in self.effort.profiles_left if left]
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
