"""What a source has measured in one window, whichever source it is."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from ...module_utils._core.cpu_time import Use
from ...module_utils._measure.load import histogram


@dataclass(frozen=True)
class ServerCpu:
    microseconds_per_request: float
    kernel_percent: float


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

    @classmethod
    def of(cls, rate: float, use: Use, latencies: histogram.Histogram, good: float, failed: float) -> Figures:
        """`good` and `failed` count requests."""
        busy = max(use.user, 0) + (kernel := max(use.kernel, 0))
        return cls(
            round(rate, 2),
            histogram.percentiles_ms(latencies),
            ServerCpu(round(1e6 * busy / rate, 2), round(100 * kernel / busy, 1) if kernel else 0.0),
            [],
            failed_percent=round(100 * failed / max(failed + good, 1), 4),
            latency_histogram=histogram.text_of(latencies),
            surroundings=Surroundings(round(use.stolen, 3), round(use.outside, 3)),
        )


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
