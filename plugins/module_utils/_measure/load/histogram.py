"""How often each latency occurred. Histograms add up, and percentiles do not."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from typing import Iterable, Mapping

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99}
# By microseconds.
Histogram = Mapping[int, int]
_STEP = math.log(1.01)


def coarse(exact: Histogram) -> Histogram:
    """In steps of 1%, so that its size does not grow with the requests."""
    return merged({round(math.exp(_STEP * round(math.log(max(value, 1)) / _STEP))): n} for value, n in exact.items())


def merged(histograms: Iterable[Histogram]) -> Counter[int]:
    total: Counter[int] = Counter()
    for histogram in histograms:
        total.update(histogram)
    return total


def percentiles_ms(histogram: Histogram) -> dict[str, float]:
    """Nearest ranks."""
    values = sorted(histogram)
    if not values:
        return {}
    ranks = list(accumulate(histogram[value] for value in values))
    return {name: values[bisect_left(ranks, ranks[-1] * share / 100)] / 1000 for name, share in PERCENTILES.items()}


def text_of(histogram: Histogram) -> str:
    """One string, since Ansible walks every item of a result several times."""
    return " ".join(f"{value}:{histogram[value]}" for value in sorted(histogram))


def read(*texts: str) -> Counter[int]:
    """Merged."""
    pairs = (word.split(":") for word in " ".join(texts).split())
    return merged({int(value): int(count)} for value, count in pairs)
