"""How a host's clock stands to the controller's."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

_READINGS = 3
# In seconds. The gaps between slices have room for as much.
_LEEWAY = 0.03


@dataclass(frozen=True)
class Clock:
    # In seconds. The true offset lies within the doubt of this one.
    ahead: float = 0
    doubt: float = 0

    def agrees_with(self, earlier: Clock) -> bool:
        return abs(self.ahead - earlier.ahead) <= self.doubt + earlier.doubt + _LEEWAY


def read(shell: Callable[[str], str], readings: int = _READINGS) -> Clock:
    """Each reading lies between two of our own."""
    least, most = [], []
    for dummy in range(readings):
        asked = time.time()
        theirs = float(shell("date +%s.%N"))
        least.append(theirs - time.time())
        most.append(theirs - asked)
    return Clock((max(least) + min(most)) / 2, abs(min(most) - max(least)) / 2)
