"""Fast alternation: once a pair of samples has shown both sides to work, the host flips the step by itself."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from ....module_utils._core.errors import HotpathError
from ....module_utils._switches.register import SWITCHES
from ..._input.declared import MAX_ALTERNATE_SECONDS
from ..._sources.source import SlicedWindow, Unsafe, Window
from ..judging import answers
from ..judging.budget import Budget, duration
from ..judging.statistics import Change
from ..judging.verdicts import Look
from ..log.model import SIDES, Alternated, Event, Failed
from ..planning.asked import Asked
from .design import Design, Effort, Move, Observation
from .pairs import Pairs


class Alternate(Observation):
    def window(self, asked: Asked, tuning: str) -> Window:
        plan, seen = self.design.canary.plan, [sample.figures for sample in self.design.evidence.samples]
        ((switch, step),) = plan.deciding(self.flipped).items()
        request = {**asked.request(plan.step(step), switch), "tuning": tuning}
        return asked.load.sliced(switch, request, asked.settings.alternate_seconds, self.design.lot, seen)

    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        name, step = self.design.name, self.design.step
        try:
            pairs, glimpses = cast(SlicedWindow, window).slices()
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
    _switches_each_time = False

    def fits(self) -> bool:
        if self.evidence.alternation:
            return self.evidence.is_alternated
        steps = list(map(self.canary.plan.step, self.added))
        if not self.standing.settings.alternate_seconds or not all(step.states and step.can_flip for step in steps):
            return False
        switch, *others = self.canary.plan.deciding(self.added)
        return bool(SWITCHES[switch].timer) and not others and not self.repeat

    def effort(self) -> Effort:
        due = max(len(SIDES) - len(self.evidence.samples), 0) + (self.evidence.alternation is None)
        profiles, seconds = self._profiles_left(), self.standing.settings.alternate_seconds
        outline = f"a pair of samples, then {seconds} s of fast alternation, with no restart or reboot"
        outline += ". The host turns it on and off by itself, up to several times a second"
        return Effort(due, due + len(profiles), len(SIDES), profiles, other_windows=[seconds], outline=outline)

    def comparison(self, pool: Sequence[Design]) -> Look:
        seen = [sample.figures.surroundings for one in pool for sample in one.evidence.samples]
        return Look({one.name: one.evidence.pairs for one in pool}, self._budget(pool, Seconds), seen)

    def _next_due(self, effort: Effort) -> Move | Observation:
        if len(self.evidence.samples) < effort.samples:
            return super()._next_due(effort)
        # No later sample would make up for a profile that an interruption has cost.
        to = self.sides["after" if "after" in effort.profiles_left else "before"]
        return Alternate(self, flipped=self.added) if self.canary.on == to else Move(to, self.added, for_step=self.step)
