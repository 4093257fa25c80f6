"""Pairs of samples on one canary, which is switched before each. It fits any step."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..judging.budget import EARLY, Budget
from ..judging.verdicts import Look
from ..log.model import SIDES, TOTAL, Configuration, Side
from . import order
from .design import Comparison, Design, Move, Observation
from .samples import Profile, Sample

# With the trials of up to seven parts, that makes 30 reboots at most.
_PAIRS_AFTER_PRICING = 6


class Pairs(Design):
    @property
    def fits(self) -> bool:
        return True

    def next_action(self) -> Move | Observation | None:
        for latest in self.evidence.samples[-1:]:
            if latest.side in self.profiles_left and self.canary.on == self.sides[latest.side]:
                return Profile(self, latest.side)
        return self._next_due() if self.due else None

    @property
    def due(self) -> int:
        return max(2 * self.look - len(self.evidence.samples), 0)

    @property
    def turns(self) -> int:
        return self.due + len(self.profiles_left)

    def comparison(self, pool: Sequence[Design]) -> Comparison:
        # A resumed tuning may hold more pairs than the look takes.
        most = None if self.step == TOTAL else self.look
        return Look({one.name: one.evidence.pairs[:most] for one in pool}, self._budget(pool))

    @property
    def samples(self) -> int:
        return 2 * (self._total_pairs(self.added) if self.step == TOTAL else self.standing.settings.pairs)

    @property
    def profiles_left(self) -> list[Side]:
        # The total of one step has that step's profiles. Trials have none.
        has_them = self.step == TOTAL and len(self.added) == 1 and not self.canary.planned.step(*self.added).is_priced
        if self.canary.plan.profile_problem or has_them:
            return []
        return [side for side in SIDES if side not in self.evidence.profiles]

    @property
    def look(self) -> int:
        if self.step == TOTAL:
            return self._total_pairs(self.canary.chosen)
        return next(pairs for pairs in Budget(self.standing.settings).looks if pairs > self.evidence.looked_at)

    def _next_due(self) -> Move | Observation:
        pair, side = order.slots(self.lot, self.samples // 2)[len(self.evidence.samples)]
        if self.canary.on == self.sides[side]:
            if self._may_sample_as_it_is:
                # A step that is kept has the samples of the total still to come.
                is_last = self.due == 1 and (self.step == TOTAL or self.standing.settings.keep == "none")
                return Sample(self, pair, side, is_last=is_last)
            if not self.repeat:
                side = "after" if side == "before" else "before"
        return Move(self.sides[side], self.added, self.repeat, self.step)

    @property
    def _may_sample_as_it_is(self) -> bool:
        """Two samples that shared one switch would not be independent, and would make the interval too narrow."""
        return self.canary.moved_for == self.step

    def _total_pairs(self, kept: Configuration) -> int:
        """Two thirds of what the most demanding step took, or may take, give about as narrow an interval.

        To stop by the total's own samples would skew it.
        """
        most = self.standing.settings.pairs
        if any(self.canary.planned.step(step).is_priced for step in kept):
            return min(_PAIRS_AFTER_PRICING, most)
        evidence = (self.canary.evidence[step] for step in kept)
        taken = (one.judged_at or most for one in evidence if not one.is_alternated)
        return min(max(math.ceil(2 * max(taken, default=0) / 3), EARLY[0]), most)
