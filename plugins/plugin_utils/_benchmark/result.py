"""What one load has measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ServerCpu:
    microseconds_per_request: float
    kernel_percent: float

    @classmethod
    def of(cls, user_cpus: float, kernel_cpus: float, requests_per_second: float) -> ServerCpu:
        user, kernel = max(user_cpus, 0), max(kernel_cpus, 0)
        share = round(100 * kernel / (user + kernel), 1) if kernel else 0.0
        return cls(round(1e6 * (user + kernel) / requests_per_second, 2), share)


@dataclass(frozen=True)
class Answer:
    """What single requests beside the load got."""

    request: str
    statuses: list[int]
    least_bytes: int
    most_bytes: int


@dataclass(frozen=True)
class Figures:
    requests_per_second: float
    latency_ms: dict[str, float]
    server_cpu: ServerCpu
    # They hold no figure, so that tune can tell when one repeats.
    warnings: list[str]
    answers: list[Answer] = field(default_factory=list)
    # Of all that the load tool got.
    bytes_per_answer: float | None = None
    failed_percent: float = 0.0


def failed_percent(counts: Sequence[Mapping[str, Any]]) -> float:
    """Of runs or slices, as the module returns them."""
    failed = sum(sum(one["errors"].values()) for one in counts)
    return round(float(100 * failed / max(failed + sum(one["requests"] for one in counts), 1)), 4)
