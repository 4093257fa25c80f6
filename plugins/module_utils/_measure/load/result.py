"""Runs or slices: whether what was counted may stand as a figure, and its sum as the module returns it."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import median
from typing import Any, Mapping, Sequence

from . import histogram
from .run import NO_ERRORS, InvalidRun, Load, Spent, Tally

_ERRORS = {
    "connection": "requests or connections failed",
    "timeout": "requests timed out",
    "status": "responses had a status of 400 or more",
    "redirect": "responses were redirects",
}
# Servers close kept connections now and then, as when a worker is replaced, and clients ask again.
_USUAL_CLOSES = 0.01
_LEAST_OF_RATE = 0.95


@dataclass(frozen=True)
class Part:
    """One run or slice."""

    tally: Tally
    spent: Spent
    host: Mapping[str, float]
    # Whether the tool also sent load that was not counted.
    exact: bool

    def scaled(self, cpu_seconds: float) -> float:
        """From the tool's whole life to the counted part."""
        if not self.exact:
            return cpu_seconds
        # After that it only waits for the last answers.
        sending = self.tally.started_at + self.tally.seconds - self.spent.began
        return cpu_seconds * self.tally.seconds / max(sending, self.tally.seconds)


def run_of(counted: Sequence[Tally], sent: Sequence[Tally], load: Load) -> dict[str, Any]:
    requests, seconds = sum(tally.requests for tally in counted), sum(tally.seconds for tally in counted)
    return {
        "requests": requests,
        "seconds": seconds,
        "requests_per_second": round(requests / seconds, 2),
        "latency_ms": histogram.percentiles_ms(histogram.merged(tally.latencies for tally in counted)),
        "errors": errors_of(sent, load),
        "failed": failures_of(sent, load),
        "closed_connections": sum(tally.closed + tally.retired for tally in sent),
    }


def result_of(runs: Sequence[dict[str, Any]], parts: Sequence[Part], load: Load) -> dict[str, Any]:
    sized = [part.tally for part in parts if part.tally.bytes_read is not None]
    bytes_read, answers = sum(tally.bytes_read or 0 for tally in sized), sum(tally.answers for tally in sized)
    latencies = histogram.merged(part.tally.latencies for part in parts)
    host = {kind: sum(part.scaled(part.host[kind]) for part in parts) for kind in parts[0].host}
    return {
        "requests_per_second": median(run["requests_per_second"] for run in runs),
        "latency_ms": histogram.percentiles_ms(latencies),
        "latency_histogram": histogram.text_of(latencies),
        "runs": list(runs),
        # Not "started": async_status takes a result with that key for an unfinished one.
        "started_at": parts[0].tally.started_at,
        "seconds": sum(run["seconds"] for run in runs),
        "bytes_per_answer": round(bytes_read / answers, 1) if answers else None,
        "host_usage": {**host, "conntrack_full": False},
        "tool_usage": {
            "user_seconds": sum(part.scaled(part.spent.user_seconds) for part in parts),
            "kernel_seconds": sum(part.scaled(part.spent.kernel_seconds) for part in parts),
            "threads": load.threads,
        },
    }


def errors_of(tallies: Sequence[Tally], load: Load) -> dict[str, int]:
    """What counts against the budget. Closed connections do only where they are more than usual."""
    errors, closed = {kind: sum(tally.errors[kind] for tally in tallies) for kind in NO_ERRORS}, _closed(tallies, load)
    if closed > _USUAL_CLOSES * sum(tally.answers for tally in tallies):
        errors["connection"] += closed
    return errors


def failures_of(tallies: Sequence[Tally], load: Load) -> int:
    """With every request that a closed connection left unanswered, so that a step which causes more of them shows."""
    return sum(sum(tally.errors.values()) for tally in tallies) + _closed(tallies, load)


def _closed(tallies: Sequence[Tally], load: Load) -> int:
    """Those that the server's habits do not explain."""
    closed = sum(tally.closed for tally in tallies)
    # A connection that idles for seconds may time out.
    if load.habits.hangs_up or load.interval >= 1:
        closed -= sum(tally.answers for tally in tallies)
    return max(closed, 0)


def require_few_errors(tallies: Sequence[Tally], load: Load, probed: Mapping[str, int]) -> None:
    counted = errors_of(tallies, load)
    errors = {kind: count or probed[kind] for kind, count in counted.items()}
    answers, failed = sum(tally.answers for tally in tallies), sum(errors.values())
    percent = 100 * failed / max(answers + errors["connection"], failed, 1)
    # Where only the probe saw redirects, the tool took an unknown number of them for work.
    if percent > load.max_error_percent or errors["redirect"] > counted["redirect"]:
        failures = ", ".join(f"{errors[kind]} {words}" for kind, words in _ERRORS.items() if errors[kind])
        budget = load.max_error_percent
        over = f" That is {percent:.3g}%, and max_error_percent is {budget:g}." if 0 < budget < percent else ""
        raise InvalidRun(
            f"The run is invalid: {failures} ({answers} responses in all).{over} Fix the service, or lower "
            "connections until it copes."
        )


def require_work(tallies: Sequence[Tally], load: Load) -> None:
    if any(tally.requests <= 0 or tally.seconds <= 0 for tally in tallies):
        raise InvalidRun("The run is invalid: no request completed. Lengthen the duration, or lower connections.")
    if not load.rate:
        return
    requests, seconds = sum(tally.requests for tally in tallies), sum(tally.seconds for tally in tallies)
    # Failed requests were sent on time too. And each count may miss one at its edge.
    sent = requests + sum(sum(tally.errors.values()) + 1 for tally in tallies)
    if sent < _LEAST_OF_RATE * load.rate * seconds:
        raise InvalidRun(
            f"The run is invalid: it could not hold the rate of {load.rate:.10g} requests a second, and reached "
            f"{requests / seconds:.1f}. Lower the rate, or raise connections if the service has spare capacity."
        )
