"""Ranges of addresses and of ports, as numbers."""

from __future__ import annotations

from typing import Iterable, Tuple

# Lowest and highest value, both included.
Interval = Tuple[int, int]
# One interval for each field of a concatenation.
Box = Tuple[Interval, ...]


def merged(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """The same values, sorted, without the overlaps that nftables rejects in a set."""
    result: list[Interval] = []
    for low, high in sorted(intervals):
        if result and low <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(high, result[-1][1]))
        else:
            result.append((low, high))
    return tuple(result)


def complement(intervals: Iterable[Interval], highest: int) -> tuple[Interval, ...]:
    """Every other value from 0 to the highest."""
    edges = [(-1, -1), *merged(intervals), (highest + 1, highest + 1)]
    gaps = ((before[1] + 1, after[0] - 1) for before, after in zip(edges, edges[1:]))
    return tuple((low, high) for low, high in gaps if low <= high)


def overlap(first: Iterable[Interval], second: tuple[Interval, ...]) -> bool:
    return any(low <= end and start <= high for low, high in first for start, end in second)
