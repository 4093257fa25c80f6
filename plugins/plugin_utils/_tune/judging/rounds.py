"""What a step does to a figure, from the rounds of a crossover. Pure.

Within a round, each host is compared with itself, which takes out all that is particular to it. What all hosts have in
common there, such as a change in the traffic's mix, is taken out too. Only the lot then tells the two sides apart.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from statistics import fmean, geometric_mean

from ..._sources.traffic import Period
from .measures import CPU, THROUGHPUT, Measure
from .statistics import Change, t_critical

# How CPU time for each request follows the load, in logarithms, before any period has shown it. With 0 it does not,
# and with -1 more requests would cost nothing.
_USUAL_SLOPE, _SLOPE_DOUBT = -0.4, 0.4
# The mix may change with the load, and no number of periods tells the two apart.
_LEAST_SLOPE_DOUBT = 0.1
_FITTING_PASSES = 12
# For each round, and in it for each host.
Table = list[list[float]]


def whole_rounds(periods: Sequence[Period]) -> list[tuple[Period, Period]]:
    halves = {(one.round, one.half): one for one in periods if one.counts}
    return [(one, halves[number, 1]) for (number, half), one in halves.items() if not half and (number, 1) in halves]


class Rounds:
    def __init__(self, periods: Sequence[Period]) -> None:
        self.whole = whole_rounds(periods)
        self.hosts = list(self.whole[0][0].tallies) if self.whole else []
        self.degrees = len(self.whole) * (len(self.hosts) - 1) - 1
        self._periods = [one for both in self.whole for one in both]
        self.figures = [[one.tallies[host].figures for host in self.hosts] for one in self._periods]
        self._is_changed = [[host in one.changed for host in self.hosts] for one in self._periods]
        # 1 where the host got the step for the second half, and -1 where it lost it.
        self._turns = _differences([list(map(float, row)) for row in self._is_changed])
        self.change = functools.cache(self._change)

    def shows(self, measure: Measure) -> bool:
        return all(measure.read(one) > 0 for row in self.figures for one in row)

    def without_step(self, measure: Measure) -> float:
        rows = zip(self.figures, self._is_changed, strict=True)
        return geometric_mean(
            measure.value(one) for row, ons in rows for one, on in zip(row, ons, strict=True) if not on
        )

    def sides(self, measure: Measure) -> list[float]:
        """Before and after. Their ratio is the change."""
        return [before := self.without_step(measure), before * math.exp(self.change(measure).mean)]

    def own_changes(self) -> dict[str, Change]:
        """In CPU time, with an effect of its own for each host."""
        count, turns, rows = len(self.hosts), self._turns, self._at_equal_load
        columns = list(zip(zip(*turns, strict=True), zip(*rows, strict=True), strict=True))
        if (degrees := self.degrees + 1 - count) < 1 or count == 2:
            # Against each other, two hosts show only their mean. So each is compared with itself alone.
            own = (Change.of_logarithms(_products(*column)) for column in columns)
            return dict(zip(self.hosts, own, strict=True))
        effects = [self.change(CPU).mean] * count
        for dummy in range(_FITTING_PASSES):
            rest = [_centred(_less(row, _products(its, effects))) for its, row in zip(turns, rows, strict=True)]
            by_host = zip(effects, columns, zip(*rest, strict=True), strict=True)
            effects = [effect + fmean(_products(column[0], left)) for effect, column, left in by_host]
        variance = sum(value**2 for row in rest for value in row) / degrees
        error = math.sqrt(variance / len(rows) * count / (count - 1))
        return {host: Change(effect, error, degrees) for host, effect in zip(self.hosts, effects, strict=True)}

    def _change(self, measure: Measure) -> Change:
        if measure.percentile and not self.shows(measure):
            return Change(0, 0, self.degrees)
        if measure is not CPU:
            return self._fit(_differences(self._logarithms(measure)))
        change, shift = self._fit(self._at_equal_load), self.change(THROUGHPUT).mean
        return Change(change.mean, math.hypot(change.error, shift * self._slope[1]), change.degrees)

    def _fit(self, differences: Table) -> Change:
        """Least squares, with a level of its own for each round."""
        rows = zip(map(_centred, self._turns), map(_centred, differences), strict=True)
        points = [point for turns, values in rows for point in zip(turns, values, strict=True)]
        return _through_zero(points, self.degrees)

    @functools.cached_property
    def _at_equal_load(self) -> Table:
        rows = zip(*(_differences(self._logarithms(one)) for one in (CPU, THROUGHPUT)), strict=True)
        return [[cpu - self._slope[0] * load for cpu, load in zip(*both, strict=True)] for both in rows]

    @functools.cached_property
    def _slope(self) -> tuple[float, float]:
        """With its standard error. It comes from the traffic of all hosts together.

        A single host's would mislead, since the balancer sends it more just when it happens to be faster.
        """
        raw = self._fit(_differences(self._logarithms(CPU))).mean
        rows = zip(self._logarithms(THROUGHPUT), self._logarithms(CPU), self._is_changed, strict=True)
        means = [(fmean(load), fmean(cpu) - raw * fmean(changed)) for load, cpu, changed in rows]
        steps = [(then[0] - now[0], then[1] - now[1]) for now, then in itertools.pairwise(means)]
        if len(steps) < 3 or sum(load**2 for load, dummy in steps) < 1e-9:
            return _USUAL_SLOPE, _SLOPE_DOUBT
        seen = _through_zero(steps, len(steps) - 1)
        # Neighbouring steps share a period, and a few may have missed the noise.
        error = 1.25 * seen.error * t_critical(0.95, seen.degrees) / 1.96
        weight = _SLOPE_DOUBT**2 / (_SLOPE_DOUBT**2 + error**2)
        slope = max(weight * seen.mean + (1 - weight) * _USUAL_SLOPE, -1)
        return slope, math.hypot(error * math.sqrt(weight), _LEAST_SLOPE_DOUBT)

    def _logarithms(self, measure: Measure) -> Table:
        """For each period."""
        return [[math.log(measure.value(one)) for one in row] for row in self.figures]


def _differences(by_period: Table) -> Table:
    return list(map(_less, by_period[1::2], by_period[::2]))


def _less(these: Sequence[float], those: Sequence[float]) -> list[float]:
    return list(map(operator.sub, these, those))


def _products(these: Sequence[float], those: Sequence[float]) -> list[float]:
    return list(map(operator.mul, these, those))


def _centred(row: Sequence[float]) -> list[float]:
    mean = fmean(row)
    return [value - mean for value in row]


def _through_zero(points: Sequence[tuple[float, float]], degrees: int) -> Change:
    spread = sum(x * x for x, dummy in points)
    slope = sum(x * y for x, y in points) / spread
    return Change(slope, math.sqrt(sum((y - slope * x) ** 2 for x, y in points) / degrees / spread), degrees)
