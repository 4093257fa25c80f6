"""A paired t interval on log ratios."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Gain:
    """In percent of the throughput before."""

    estimate: float
    low: float
    high: float


def gain(pairs: Sequence[tuple[float, float]], confidence: float) -> Gain:
    """From two or more (before, after) pairs."""
    logs = [math.log(after / before) for before, after in pairs]
    mean = statistics.fmean(logs)
    margin = t_critical(confidence, len(logs) - 1) * statistics.stdev(logs) / math.sqrt(len(logs))
    # Two wild pairs can give a bound beyond any float.
    return Gain(*(100 * math.expm1(min(value, 100.0)) for value in (mean, mean - margin, mean + margin)))


def t_critical(confidence: float, degrees: int) -> float:
    """The t with P(|T| < t) = confidence, by bisection on the angle atan(t / sqrt(degrees))."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if _central_probability(middle, degrees) < confidence else (low, middle)
    return math.sqrt(degrees) * math.tan(low)


def _central_probability(angle: float, degrees: int) -> float:
    """The finite series for whole degrees of freedom (Abramowitz and Stegun, 26.7.3 and 26.7.4)."""
    odd = degrees % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total
