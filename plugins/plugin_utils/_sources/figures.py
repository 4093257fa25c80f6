"""What one load has measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.cpu_time import Use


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
    """What single requests beside the load got."""

    request: str
    statuses: list[int]
    least_bytes: int
    most_bytes: int
    # The facts that all good answers had in common, with spaces between them.
    content: str = ""


@dataclass(frozen=True)
class Surroundings:
    """What may have disturbed a load. The numbers are CPUs of the server."""

    stolen: float = 0
    outside_container: float = 0
    # The busiest of systemd's units.
    units: dict[str, float] = field(default_factory=dict)
    busy_clients: list[str] = field(default_factory=list)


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
    # Empty in results of versions 1 and 2.
    latency_histogram: str = ""
    surroundings: Surroundings = field(default_factory=Surroundings)


def failed_percent(counts: Sequence[Mapping[str, Any]]) -> float:
    """Of runs or slices, as the module returns them."""
    failed = sum(one["failed"] for one in counts)
    return round(float(100 * failed / max(failed + sum(one["requests"] for one in counts), 1)), 4)
