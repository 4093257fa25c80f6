"""What a step is measured by. Pure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from ..._input.declared import Objective
from ..._sources.figures import Figures, Pair, merged_percentiles
from ..log.model import Gain
from .statistics import Change

# Latencies are counted in whole microseconds.
_LEAST = 0.001


@dataclass(frozen=True)
class Measure:
    title: str
    # For the head of a column.
    unit: str
    read: Callable[[Figures], float]
    more_is_better: bool = False
    # Which of the latency's it is.
    percentile: str = ""

    def value(self, figures: Figures) -> float:
        return max(self.read(figures), _LEAST)

    def of_sides(self, pairs: Sequence[Pair]) -> list[float]:
        """Before and after. Their ratio is the change."""
        if merged := self._merged(pairs):
            return [side[0] for side in merged]
        return [geometric_mean(map(self.value, side)) for side in zip(*pairs, strict=True)]

    def paired(self, pairs: Sequence[Pair]) -> Change:
        return Change.paired([(self.value(before), self.value(after)) for before, after in pairs])

    def change(self, pairs: Sequence[Pair]) -> Change:
        paired = self.paired(pairs)
        if not (merged := self._merged(pairs)):
            return paired
        # The merged tail shows a stall that few samples have. The pairs' own keep the interval from being too narrow.
        whole, *without_each = (after / before for before, after in zip(*merged, strict=True))
        return replace(Change.jackknifed(whole, without_each), other=paired)

    def gain(self, change: Change, confidence: float) -> Gain:
        """Above zero where the step is better: the percent that it adds, or saves."""
        found = change.at(confidence)
        return found if self.more_is_better else Gain(-found.estimate, -found.high, -found.low)

    def shown(self, value: float) -> str:
        return f"{value:,.0f}" if self.more_is_better else f"{value:,.2f}"

    def _merged(self, pairs: Sequence[Pair]) -> list[list[float]]:
        """For each side, the percentile of all requests, and then those without each sample."""
        sides = [tuple(one.latency_histogram for one in side) for side in zip(*pairs, strict=True) if self.percentile]
        if not all(map(all, sides)):
            return []
        return [[max(found[self.percentile], _LEAST) for found in merged_percentiles(side)] for side in sides]


THROUGHPUT = Measure("Requests a second", "req/s", lambda one: one.requests_per_second, more_is_better=True)
CPU = Measure("Server CPU for each request, µs", "CPU µs", lambda one: one.server_cpu.microseconds_per_request)
P50 = Measure("p50 latency, ms", "p50 ms", lambda one: one.latency_ms["p50"], percentile="p50")
P99 = Measure("p99 latency, ms", "p99 ms", lambda one: one.latency_ms["p99"], percentile="p99")
SUCCESS = Measure("Requests that succeed, %", "good %", lambda one: 100 - one.failed_percent, more_is_better=True)
ALL = (THROUGHPUT, CPU, P50, P99)
OBJECTIVES: dict[Objective, Measure] = {"throughput": THROUGHPUT, "cpu": CPU, "latency": P99}
