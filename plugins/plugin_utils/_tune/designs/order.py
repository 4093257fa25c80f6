"""The order of samples, drawn by lot, so that nothing which drifts or recurs on a host can favour a side. Pure.

The same lot always gives the same order, so a tuning can be resumed.
"""

from __future__ import annotations

import functools
import random
from collections.abc import Iterable
from typing import TypeVar

from ..judging.budget import EARLY
from ..log.model import SIDES, Side

Item = TypeVar("Item")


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


def shuffled(items: Iterable[Item], dice: random.Random) -> list[Item]:
    # Python promises the same numbers in every release only for random().
    return sorted(items, key=lambda _: dice.random())
