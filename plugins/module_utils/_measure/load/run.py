"""What every load tool is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.errors import HotpathError
from ..._core.host import Host
from .request import HttpRequest

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99}
_ERRORS = {
    "connection": "requests or connections failed",
    "timeout": "requests timed out",
    "status": "answers had a status of 400 or more",
    "redirect": "answers were redirects",
}


class InvalidRun(HotpathError):
    """The run's rate would count failures as work."""


@dataclass(frozen=True)
class Load:
    request: HttpRequest
    connections: int
    threads: int
    timeout: int


@dataclass(frozen=True)
class Tally:
    requests: int
    seconds: float
    latency_ms: dict[str, float]
    errors: dict[str, int]


def output_of(host: Host, argv: list[str]) -> str:
    """Unlike Host.run, this keeps the command line, which may hold headers, out of its error."""
    output = host.attempt(argv)
    if output.status != 0:
        raise InvalidRun(f"{argv[0]} failed with status {output.status}: {output.stderr.strip()[-300:]}")
    return output.stdout


def require_valid(tally: Tally) -> None:
    failures = [f"{tally.errors[kind]} {words}" for kind, words in _ERRORS.items() if tally.errors[kind]]
    if failures:
        raise InvalidRun(
            f"The run is invalid: {', '.join(failures)} ({tally.requests} answers in all). "
            "Mend the service, or lower connections until it copes."
        )
    if tally.requests <= 0 or tally.seconds <= 0:
        raise InvalidRun("The run is invalid: no request completed. Lengthen the duration, or lower connections.")
