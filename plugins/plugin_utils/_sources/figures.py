"""What a source has measured in one window, whichever source it is."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.cpu_time import Use
from ...module_utils._measure.load import histogram


@dataclass(frozen=True)
class ServerCpu:
    microseconds_per_request: float
    kernel_percent: float

    @classmethod
    def of(cls, use: Use, requests_per_second: float) -> ServerCpu:
        user, kernel = max(use.user, 0), max(use.kernel, 0)
        share = round(100 * kernel / (user + kernel), 1) if kernel else 0.0
        return cls(round(1e6 * (user + kernel) / requests_per_second, 2), share)


@dataclass(frozen=True)
class Answer:
    """What single requests beside the traffic got."""

    request: str
    statuses: list[int]
    least_bytes: int
    most_bytes: int
    # The facts that all good answers had in common, with spaces between them.
    content: str = ""


@dataclass(frozen=True)
class Surroundings:
    """What may have disturbed a window. The numbers are CPUs of the server."""

    stolen: float = 0
    outside_container: float = 0
    # The busiest of systemd's units.
    units: dict[str, float] = field(default_factory=dict)
    # The source's own, each as a clause.
    troubles: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, use: Use, units: dict[str, float], troubles: list[str]) -> Surroundings:
        return cls(round(use.stolen, 3), round(use.outside, 3), units, troubles)


@dataclass(frozen=True)
class Figures:
    requests_per_second: float
    latency_ms: dict[str, float]
    server_cpu: ServerCpu
    # They hold no figure, so that tune can tell when one repeats.
    warnings: list[str]
    answers: list[Answer] = field(default_factory=list)
    # Of all answers.
    bytes_per_answer: float | None = None
    failed_percent: float = 0.0
    # Empty where only the percentiles are known.
    latency_histogram: str = ""
    surroundings: Surroundings = field(default_factory=Surroundings)


# Before and after.
Pair = tuple[Figures, Figures]
# A single answer beside a slice: whether the step was on, the request's number, and the answer's content.
Glimpse = tuple[bool, int, str]


@functools.lru_cache(maxsize=16)
def merged_percentiles(histograms: tuple[str, ...]) -> list[dict[str, float]]:
    """Those of all requests together, and then those without each window."""
    each = [histogram.read(text) for text in histograms]
    whole = histogram.merged(each)
    return [histogram.percentiles_ms(one) for one in (whole, *(whole - own for own in each))]


def failed_percent(counts: Sequence[Mapping[str, Any]]) -> float:
    """Of runs or slices, as the module returns them."""
    failed = sum(one["failed"] for one in counts)
    return round(float(100 * failed / max(failed + sum(one["requests"] for one in counts), 1)), 4)
