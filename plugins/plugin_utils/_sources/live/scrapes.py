"""Prometheus' raw samples, as readings of all series at once. rate() and increase() would extrapolate. Pure."""

from __future__ import annotations

import bisect
import itertools
import statistics
from collections.abc import Iterator, Mapping, Sequence

from ....module_utils._measure.counters.growth import Counters, Metrics
from ....module_utils._measure.counters.page import Series
from .track import Mark

# Of each series, the time and the value.
Samples = Mapping[Series, Sequence[tuple[float, float]]]
# After so many intervals without a sample, a series is missing.
STALE = 2.5


def interval_of(samples: Samples) -> float | None:
    gaps = [later[0] - earlier[0] for its in samples.values() for earlier, later in itertools.pairwise(its)]
    return statistics.median(gaps) if gaps else None


def marks(samples: Samples, metrics: Metrics, interval: float) -> list[Mark]:
    """At the scrapes of the requests. Series of another target are scraped at other times, and are interpolated."""
    requests = [its for series, its in samples.items() if series.name == metrics.requests.name]
    moments = [at for at, dummy in max(requests, key=len, default=[])]
    if not moments:
        return []
    # At either end, a series of another target may only lack its scrape. One of the same target is new, or is gone.
    firsts, lasts = ({its[end][0] for its in samples.values()} - set(moments) for end in (0, -1))
    since = max((at for at in firsts if at < moments[0] + STALE * interval), default=0)
    until = min((at for at in lasts if at > moments[-1] - STALE * interval), default=float("inf"))
    counters = Counters(metrics)
    return [(at, counters.take(_values_at(samples, at, interval))) for at in moments if since <= at <= until]


def _values_at(samples: Samples, moment: float, interval: float) -> Iterator[tuple[Series, float]]:
    for series, its in samples.items():
        place = bisect.bisect_left(its, moment, key=lambda one: one[0])
        if place < len(its) and its[place][0] == moment:
            yield series, its[place][1]
        elif 0 < place < len(its) and its[place][0] - its[place - 1][0] < 1.5 * interval:
            (since, before), (until, after) = its[place - 1], its[place]
            # Across a reset, the line would hide that the counter went down.
            yield series, min(before + (after - before) * (moment - since) / (until - since), after)
