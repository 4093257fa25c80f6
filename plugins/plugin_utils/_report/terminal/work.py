"""What is left of a tuning, and how long that takes at most."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from ....module_utils._switches.register import SWITCHES
from ..._change.policy import Interruptions
from ..._tune import scheduler
from ..._tune.judging.factorial import design
from ..._tune.log.model import SIDES, TOTAL
from ..._tune.log.standing import Standing

# Until one has been timed.
_REBOOT_SECONDS = 90


@dataclass(frozen=True)
class Work:
    canary: str
    step: str
    repeat: Interruptions
    # An alternation counts as one load, beside its pair of samples.
    loads: int
    loads_left: int
    profiles_left: int
    alternates: bool
    # Whether a step that it replaces is first undone, with an interruption of its own.
    clears: bool

    @property
    def interruptions(self) -> int:
        """One for each sample, and one to leave the step as its verdict says."""
        return (self.loads_left + 1) * (1 + self.clears)


def work_of(standing: Standing) -> Iterator[Work]:
    for name, canary in standing.canaries.items():
        steps = tuple(step.name for step in canary.plan.steps if step.changes)
        for place, step in enumerate(steps):
            yield _work(standing, name, scheduler.comparing(standing, name, step, steps[:place], (step,)))
        possible = tuple(step for step in steps if step in canary.chosen or not canary.evidence[step].verdict)
        if standing.settings.keep != "none" and possible:
            yield _work(standing, name, scheduler.comparing(standing, name, TOTAL, (), possible))


def load_seconds(standing: Standing, work: Work) -> float:
    """Without any switching."""
    alternation = standing.settings.alternate_seconds * (work.alternates and work.loads_left > 0)
    return alternation + max(work.loads_left - work.alternates + work.profiles_left, 0) * _one_load(standing, work)


def seconds_left(standing: Standing, work: Sequence[Work]) -> float | None:
    """None until a load has been timed."""
    paces = standing.pace.seconds
    around = {one.step: (one, max(paces[one.step] - _one_load(standing, one), 0)) for one in work if one.step in paces}
    if not around:
        return None

    def around_each(one: Work) -> float:
        if one.step in around:
            return around[one.step][1]
        alike = [seconds for other, seconds in around.values() if other.repeat.reboot == one.repeat.reboot]
        return fmean(alike) if alike else _REBOOT_SECONDS * one.repeat.reboot

    return sum(load_seconds(standing, one) + (one.loads_left + one.profiles_left) * around_each(one) for one in work)


def _one_load(standing: Standing, work: Work) -> float:
    load = standing.canaries[work.canary].plan.load
    return float(load["warmup"] + load["runs"] * load["duration"])


def _work(standing: Standing, name: str, comparison: scheduler.Comparison) -> Work:
    canary, step, alternates = standing.canaries[name], comparison.name, bool(comparison.flips)
    evidence, is_priced = canary.evidence[step], scheduler.is_priced(canary, step)
    if is_priced:
        loads, alternates = len(design(canary.planned.step(step).part_names)), False
    elif alternates:
        loads = len(SIDES) + 1
    else:
        loads = 2 * (
            scheduler.total_pairs(standing, name, comparison.steps) if step == TOTAL else standing.settings.pairs
        )
    taken = len(evidence.samples) + len(evidence.trials)
    left = 0 if evidence.verdict or evidence.is_alternated else max(loads - taken, alternates)
    profiles = len(scheduler.profiles_left(canary, comparison)) if left and not is_priced else 0
    shared = canary.plan.deciding(comparison.configurations["before"]).keys() & canary.plan.deciding(comparison.steps)
    clears = any(SWITCHES[switch].cumulative for switch in shared)
    return Work(name, step, comparison.repeat, loads, left, profiles, alternates, clears)
