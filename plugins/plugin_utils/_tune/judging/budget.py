"""What a step is given: after how many pairs it is judged, how sure each look must be, and what more would take."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..._input.declared import MAX_PAIRS
from ..log.model import Settings
from .statistics import Change

# For all steps of a tuning together. Half of it is for flukes upwards.
ERROR_RATE = 0.05
# For each thing that a kept step must rule out. Here too, only one half lets a step pass.
_GUARD_RATE = 0.06
EARLY = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


@dataclass(frozen=True)
class Levels:
    """The confidence of one look's intervals."""

    gain: float
    guards: float
    # That of the gain over all looks. Harm is called clear at this one, since a stricter one would let more pass.
    overall: float

    @classmethod
    def of(cls, steps: int, share: float = 1) -> Levels:
        """Each measured step is one more chance of a fluke. `share` is the look's part of the error rate."""
        return cls(1 - share * ERROR_RATE / steps, 1 - share * _GUARD_RATE, 1 - ERROR_RATE / steps)


@dataclass(frozen=True)
class Budget:
    """In pairs of samples. A design that counts in something else has a subclass."""

    settings: Settings
    # How many are measured in the tuning.
    steps: int = 1
    canaries: int = 1
    # For one sample, with its switch.
    seconds: float | None = None

    @property
    def looks(self) -> list[int]:
        """The pairs of each canary at each look. Empty where one look takes as many as there are."""
        return [*(pairs for pairs in EARLY if pairs < self.settings.pairs), self.settings.pairs]

    def levels_at(self, pairs: int) -> Levels:
        """The last look gets half of the error rate, and the others share the rest."""
        early = self.looks[:-1]
        return Levels.of(self.steps, 1 if not early else 1 / 2 / len(early) if pairs in early else 1 / 2)

    def to_settle(self, change: Change, distance: float, confidence: float) -> tuple[int | None, str]:
        """The pairs for each canary where they are samples, and the words for a new tuning."""
        if needed := change.warily().pairs_needed(distance, confidence, MAX_PAIRS * self.canaries):
            pairs = max(math.ceil(needed / self.canaries), self.settings.pairs + 1)
            return pairs, f"hotpath_pairs={pairs}{self._time_for(pairs)}"
        return None, f"more than the limit of {MAX_PAIRS} pairs{self._time_for(MAX_PAIRS)}"

    def _time_for(self, pairs: int) -> str:
        return f", about {duration(2 * pairs * self.canaries * self.seconds)}" if self.seconds else ""


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
