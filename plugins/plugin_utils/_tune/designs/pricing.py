"""Trials on one canary in which all parts of a step vary together, so that each gets a price."""

from __future__ import annotations

import functools
import random
from collections.abc import Sequence

from ..judging import prices
from ..judging.prices import Trials
from ..log.model import TOTAL, Side
from .design import Design, Effort, Move, Observation, Sample, shuffled


class Pricing(Design):
    def fits(self) -> bool:
        return self.step != TOTAL and self.canary.planned.step(self.step).is_priced

    def effort(self) -> Effort:
        due, remark = len(self._trials) - len(self.evidence.samples), f"these samples price {', '.join(self._parts)}."
        return Effort(due, due + bool(self._trials[-1]), len(self._trials), remarks=[remark])

    def next_action(self) -> Move | Observation | None:
        if (taken := len(self.evidence.samples)) == len(self._trials):
            # The last trial's parts are not those that will be chosen.
            return None if self.canary.on == self.sides["before"] else Move(self.sides["before"], self.added)
        parts = self._trials[taken]
        side: Side = "after" if parts else "before"
        if self.canary.moved_for == self.step:
            return Sample(self, taken + 1, side, list(parts))
        return Move(self.sides[side], self.added, self.repeat, self.step, parts=parts)

    def comparison(self, pool: Sequence[Design]) -> Trials:
        return Trials(self._parts, {one.name: one.evidence.samples for one in pool}, self._budget(pool))

    @property
    def _parts(self) -> list[str]:
        return self.canary.planned.step(self.step).part_names

    @functools.cached_property
    def _trials(self) -> list[tuple[str, ...]]:
        return shuffled(prices.design(self._parts), random.Random(self.lot))
