"""Runs wrk, and takes its figures from a hook rather than from its report, whose units vary."""

from __future__ import annotations

import json
import tempfile
from dataclasses import dataclass

from .._core.errors import HotpathError
from .._core.host import Host

_MARK = "hotpath-figures "
# Only done(): a response() hook would make wrk parse every answer, and so become the bottleneck.
_HOOK = """
done = function(summary, latency, requests)
  local e = summary.errors
  io.write(string.format(
    '\\nhotpath-figures {"microseconds": %.0f, "requests": %.0f, "p50": %.0f, "p90": %.0f, "p99": %.0f, ' ..
    '"errors": {"connect": %.0f, "read": %.0f, "write": %.0f, "status": %.0f, "timeout": %.0f}}\\n',
    summary.duration, summary.requests, latency:percentile(50), latency:percentile(90), latency:percentile(99),
    e.connect, e.read, e.write, e.status, e.timeout))
end
"""
_ERRORS = {
    "connect": "connections failed",
    "read": "reads failed",
    "write": "writes failed",
    "status": "answers had a status of 400 or more",
    "timeout": "requests timed out",
}


class InvalidRun(HotpathError):
    """The run's rate would count failures as work."""


@dataclass(frozen=True)
class Load:
    url: str
    connections: int
    threads: int
    timeout: int


@dataclass(frozen=True)
class Figures:
    requests: int
    requests_per_second: float
    latency_ms: dict[str, float]


def run(host: Host, load: Load, seconds: int) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as hook:
        hook.write(_HOOK)
        hook.flush()
        options = {"duration": seconds, "connections": load.connections, "threads": load.threads}
        words = [f"--{name}={value}" for name, value in {**options, "timeout": load.timeout}.items()]
        return host.run(["wrk", *words, f"--script={hook.name}", load.url])


def parse(output: str) -> Figures:
    try:
        raw = json.loads(output.rpartition(_MARK)[2])
        failures = [f"{raw['errors'][kind]} {words}" for kind, words in _ERRORS.items() if raw["errors"][kind]]
        requests, seconds = int(raw["requests"]), raw["microseconds"] / 1e6
        latency = {name: raw[name] / 1000 for name in ("p50", "p90", "p99")}
    except (ValueError, KeyError, TypeError) as error:
        raise InvalidRun(f"wrk printed no figures: {output[-300:]!r}") from error
    if failures:
        raise InvalidRun(
            f"The run is invalid: {', '.join(failures)} ({requests} answers in all). "
            "Mend the service, or lower connections until it copes."
        )
    if requests <= 0 or seconds <= 0:
        raise InvalidRun("The run is invalid: no request completed. Lengthen the duration, or lower connections.")
    return Figures(requests, round(requests / seconds, 2), latency)
