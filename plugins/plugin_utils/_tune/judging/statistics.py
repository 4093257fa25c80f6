"""t intervals on log ratios."""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from ..log.model import Gain

_POWER = 0.8
_DIFFERENT = 0.99
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Change:
    """The logarithm of after over before, with its standard error."""

    mean: float
    error: float
    degrees: int
    # A second way to work it out, whose interval must be covered too.
    other: Change | None = None

    @classmethod
    def paired(cls, pairs: Sequence[tuple[float, float]]) -> Change:
        """From two or more (before, after) pairs."""
        return cls.of_logarithms([math.log(after / before) for before, after in pairs])

    @classmethod
    def of_logarithms(cls, logs: Sequence[float]) -> Change:
        return cls(fmean(logs), math.sqrt(_squares(logs) / (len(logs) - 1) / len(logs)), len(logs) - 1)

    @classmethod
    def jackknifed(cls, whole: float, without_each: Sequence[float]) -> Change:
        """From the ratio of all pairs together, and those that leave one pair out."""
        count = len(without_each)
        error = math.sqrt(_squares([math.log(ratio) for ratio in without_each]) * (count - 1) / count)
        return cls(math.log(whole), error, count - 1)

    def margin(self, confidence: float) -> float:
        return t_critical(confidence, self.degrees) * self.error

    def at(self, confidence: float) -> Gain:
        ends = [one.mean + sign * one.margin(confidence) for one in (self, self.other or self) for sign in (-1, 1)]
        return Gain(*map(percent_of, (self.mean, min(ends), max(ends))))

    def differs_from(self, another: Change) -> bool:
        return abs(self.mean - another.mean) > math.hypot(self.margin(_DIFFERENT), another.margin(_DIFFERENT)) + 1e-9

    def with_pairs(self, count: int) -> Change:
        """As so many pairs would give it, if the mean and the noise stay the same."""
        error = self.error * math.sqrt((self.degrees + 1) / count)
        return Change(self.mean, error, count - 1, self.other and self.other.with_pairs(count))

    def warily(self) -> Change:
        """With the larger error, and more of it where few pairs may have missed the noise."""
        doubt = t_critical(_POWER, self.degrees) / _NORMAL.inv_cdf((1 + _POWER) / 2)
        return Change(self.mean, doubt * max(self.error, (self.other or self).error), self.degrees)

    def pairs_needed(self, distance: float, confidence: float, most: int) -> int | None:
        """With how many pairs the interval would clear a line at that distance from the truth, four times in five."""

        def suffices(count: int) -> bool:
            then = self.with_pairs(count)
            return then.margin(confidence) + then.margin(2 * _POWER - 1) < distance

        needed = bisect.bisect_left(range(most + 1), True, lo=min(self.degrees + 1, most) + 1, key=suffices)
        return needed if needed <= most else None

    def corrected_for(self, hurdle: float) -> float:
        """The likeliest mean, where only a result at least so far from zero would have been picked."""
        size = abs(self.mean)
        low, high = max(size - hurdle, 0), size
        for dummy in range(30 if self.error else 0):
            middle = (low + high) / 2
            gap = min((hurdle - middle) / self.error, 7)
            expected = middle + self.error * _NORMAL.pdf(gap) / _NORMAL.cdf(-gap)
            low, high = (middle, high) if expected < size else (low, middle)
        return math.copysign(high, self.mean)


def percent_of(logarithm: float) -> float:
    # Two wild pairs can give a bound beyond any float.
    return 100 * math.expm1(min(logarithm, 100.0))


def _squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


@functools.cache
def t_critical(confidence: float, degrees: int) -> float:
    """The t with P(|T| < t) = confidence, by bisection on the angle atan(t / sqrt(degrees))."""
    low, high = 0.0, math.pi / 2
    for dummy in range(60):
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
