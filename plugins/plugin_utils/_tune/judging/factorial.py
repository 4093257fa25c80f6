"""What each part of a step is worth, from samples in which all parts vary together. Pure."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from statistics import fmean

from ..log.model import Gain
from .statistics import Change

# With fewer, a part worth twice the noise would often be missed.
_FEWEST_TRIALS = 16
# The parts that a trial took, and its figure.
Trial = tuple[Collection[str], float]


def design(parts: Sequence[str]) -> list[tuple[str, ...]]:
    """The parts that each trial takes.

    It is a two-level factorial design. A part's column is a set of bits, and a trial takes the part if its own number
    has an odd count of them. All columns have the top bit, so a cost that two parts share goes into no third one's
    price.
    """
    if len(parts) < 2:
        return []
    trials = max(_FEWEST_TRIALS, 2 << len(parts).bit_length())
    columns = sorted(range(trials // 2, trials), key=int.bit_count, reverse=True)
    return [
        tuple(part for part, column in zip(parts, columns, strict=False) if (trial & column).bit_count() % 2)
        for trial in range(trials)
    ]


class Fit:
    def __init__(self, parts: Sequence[str], trials: Sequence[Sequence[Trial]]) -> None:
        """For each canary, `trials` has all of the design, in any order."""
        levels = [fmean(math.log(value) for _, value in own) for own in trials]
        self._rows = [
            (taken, math.log(value) - level) for own, level in zip(trials, levels, strict=True) for taken, value in own
        ]
        self._effects = {part: self._contrast(part) for part in parts}
        self._degrees = len(self._rows) - len(trials) - len(parts)
        # In the square of an effect.
        self._unexplained = 4 * fmean(value**2 for _, value in self._rows) - sum(
            effect**2 for effect in self._effects.values()
        )

    def change(self, parts: Sequence[str]) -> Change:
        """What these parts do to the figure, if their effects add up."""
        error = math.sqrt(max(self._unexplained, 0) / self._degrees * len(parts))
        return Change(sum(self._effects[part] for part in parts), error, self._degrees)

    def interaction(self, part: str, other: str) -> Change:
        """How much more the part does while the other is taken, against its average."""
        effect = self._contrast(part, other)
        return Change(effect, math.sqrt(max(self._unexplained - effect**2, 0) / (self._degrees - 1)), self._degrees - 1)

    def _contrast(self, *parts: str) -> float:
        return 2 * fmean((-1) ** sum(part not in taken for part in parts) * value for taken, value in self._rows)


def disagree(whole: Gain, summed: float, parts: int, pairs: int, trials: int) -> bool:
    """The noise of both is judged by the whole's pairs, since a shared cost looks like noise in the trials."""
    reach = whole.high - whole.estimate if summed > whole.estimate else whole.estimate - whole.low
    return abs(summed - whole.estimate) > reach * math.sqrt(1 + 2 * parts * pairs / trials)
