"""Pairs of samples on one canary, which is switched before each. It fits any step."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Sequence

from ..judging.budget import EARLY, Budget
from ..judging.verdicts import Look
from ..log.model import SIDES, TOTAL, Configuration, Side
from .design import Design, Effort, Move, Observation, Profile, Sample, shuffled

# With the trials of up to seven parts, that makes 30 reboots at most.
_PAIRS_AFTER_PRICING = 6


class Pairs(Design):
    # Two samples that shared one switch would not be independent, and would make the interval too narrow.
    _switches_each_time = True

    def effort(self) -> Effort:
        if self.step == TOTAL:
            look, most = self._total_pairs(self.canary.chosen), self._total_pairs(self.added)
        else:
            looks = Budget(self.standing.settings).looks
            look, most = next(pairs for pairs in looks if pairs > self.evidence.looked_at), looks[-1]
        due, profiles = max(2 * look - len(self.evidence.samples), 0), self._profiles_left()
        return Effort(due, due + len(profiles), 2 * most, profiles, look)

    def next_action(self) -> Move | Observation | None:
        effort, taken = self.effort(), self.evidence.samples
        if taken and taken[-1].side in effort.profiles_left and self.canary.on == self.sides[taken[-1].side]:
            return Profile(self, taken[-1].side)
        return self._next_due(effort) if effort.due else None

    def comparison(self, pool: Sequence[Design]) -> Look:
        # A resumed tuning may hold more pairs than the look takes.
        most = None if self.step == TOTAL else self.effort().look
        return Look({one.name: one.evidence.pairs[:most] for one in pool}, self._budget(pool))

    def _next_due(self, effort: Effort) -> Move | Observation:
        pair, side = slots(self.lot, effort.samples // 2)[len(self.evidence.samples)]
        if self.canary.on == self.sides[side]:
            if self.canary.moved_for == self.step or not self._switches_each_time:
                # A step that is kept has the samples of the total still to come.
                is_last = effort.due == 1 and (self.step == TOTAL or self.standing.settings.keep == "none")
                return Sample(self, pair, side, is_last=is_last)
            if not self.repeat:
                side = "after" if side == "before" else "before"
        return Move(self.sides[side], self.added, self.repeat, self.step)

    def _profiles_left(self) -> list[Side]:
        # The total of one step has that step's profiles. Trials have none.
        has_them = self.step == TOTAL and len(self.added) == 1 and not self.canary.planned.step(*self.added).is_priced
        wanted = () if self.canary.plan.profile_problem or has_them else SIDES
        return [side for side in wanted if side not in self.evidence.profiles]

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


@functools.lru_cache(maxsize=256)
def slots(lot: str, pairs: int) -> list[tuple[int, Side]]:
    """Each sample's pair and side, in blocks of up to three pairs.

    A block ends at each look, and after the first pair, which may open an alternation. Within a block the pairs are
    drawn by lot too, so no noise makes two of them alike.
    """
    dice = random.Random(lot)
    drawn: list[tuple[int, Side]] = []
    while (done := len(drawn) // 2) < pairs:
        size = min(2 + (dice.random() < 0.5), *(end - done for end in (1, *EARLY, pairs) if end > done))
        drawn += shuffled([(done + 1 + more, side) for more in range(size) for side in SIDES], dice)
    return drawn
