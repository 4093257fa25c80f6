"""Fast alternation: once a pair of samples has shown both sides to work, the host flips the step by itself."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._core.errors import HotpathError
from ....module_utils._switches.register import SWITCHES
from ..._input.declared import MAX_ALTERNATE_SECONDS
from ..._sources.source import Flipping, Unsafe, Window
from ..judging import answers
from ..judging.budget import Budget
from ..judging.statistics import Change
from ..judging.verdicts import Look
from ..log.model import SIDES, Alternated, Configuration, Event, Failed
from ..log.timing import duration
from ..planning.asked import Asked
from .design import Comparison, Design, Move, Observation
from .pairs import Pairs


@dataclass(frozen=True)
class Alternate(Observation):
    switch: str

    @property
    def flipped(self) -> Configuration:
        return self.design.added

    def window(self, asked: Asked, tuning: str) -> Window:
        design, plan = self.design, self.design.canary.plan
        request = {**asked.request(plan.step(plan.deciding(design.added)[self.switch]), self.switch), "tuning": tuning}
        samples = [sample.figures for sample in design.evidence.samples]
        flipping = Flipping(self.switch, request, asked.settings.alternate_seconds, design.lot, samples)
        return asked.source.sliced_window(flipping)

    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        name, step = self.design.name, self.design.step
        try:
            pairs, glimpses = asked.source.slices(window)
        except Unsafe as error:
            return [Failed(name, step, str(error))]
        except HotpathError as error:
            # The flips themselves may have spoilt the window. If the step did, its samples will show that.
            return [Alternated(name, step, at, [], str(error))]
        change = asked.compares_answers and answers.change_of_content(self.design.evidence.samples, glimpses)
        return [Alternated(name, step, at, pairs), *([Failed(name, step, change)] if change else [])]


class Seconds(Budget):
    @property
    def looks(self) -> list[int]:
        return []

    def to_settle(self, change: Change, distance: float, confidence: float) -> tuple[int | None, str]:
        had, given = change.degrees + 1, self.settings.alternate_seconds
        if needed := change.warily().pairs_needed(distance, confidence, had * MAX_ALTERNATE_SECONDS // max(given, 1)):
            seconds = math.ceil(given * needed / had)
            return None, f"hotpath_alternate_seconds={seconds}, about {duration(seconds * self.canaries)}"
        return None, f"more than the limit of {duration(MAX_ALTERNATE_SECONDS)} of alternation"


class Alternation(Pairs):
    @property
    def fits(self) -> bool:
        if self.evidence.alternation:
            return self.evidence.is_alternated
        steps = list(map(self.canary.plan.step, self.added))
        if not self.standing.settings.alternate_seconds or not all(step.states and step.can_flip for step in steps):
            return False
        switch, *others = self.canary.plan.deciding(self.added)
        return bool(SWITCHES[switch].timer) and not others and not self.repeat

    @property
    def due(self) -> int:
        return max(self.samples - len(self.evidence.samples), 0) + (self.evidence.alternation is None)

    def comparison(self, pool: Sequence[Design]) -> Comparison:
        seen = [sample.figures.surroundings for one in pool for sample in one.evidence.samples]
        return Look({one.name: one.evidence.pairs for one in pool}, self._budget(pool, Seconds), seen)

    @property
    def samples(self) -> int:
        return len(SIDES)

    @property
    def windows(self) -> list[float]:
        return [*super().windows, self.standing.settings.alternate_seconds]

    @property
    def outline(self) -> str:
        seconds = self.standing.settings.alternate_seconds
        return f"a pair of samples, then {seconds} s of fast alternation, with no restart or reboot"

    def _next_due(self) -> Move | Observation:
        if len(self.evidence.samples) < self.samples:
            return super()._next_due()
        # No later sample would make up for a profile that an interruption has cost.
        to = self.sides["after" if "after" in self.profiles_left else "before"]
        if self.canary.on != to:
            return Move(to, self.added, for_step=self.step)
        return Alternate(self, *self.canary.plan.deciding(self.added))

    @property
    def _may_sample_as_it_is(self) -> bool:
        return True
