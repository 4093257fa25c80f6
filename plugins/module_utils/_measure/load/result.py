"""Runs or slices, summed up as the module returns them."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import median
from typing import Any, Sequence

from . import histogram
from .counters import Usage
from .run import Load, Spent, Tally
from .validity import errors_of, failures_of


@dataclass(frozen=True)
class Part:
    """One run or slice."""

    tally: Tally
    spent: Spent
    host: Usage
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
    return {
        "requests_per_second": median(run["requests_per_second"] for run in runs),
        "latency_ms": histogram.percentiles_ms(latencies),
        "latency_histogram": histogram.text_of(latencies),
        "runs": list(runs),
        # Not "started": async_status takes a result with that key for an unfinished one.
        "started_at": parts[0].tally.started_at,
        "seconds": sum(run["seconds"] for run in runs),
        "bytes_per_answer": round(bytes_read / answers, 1) if answers else None,
        "host_usage": {
            "user_seconds": sum(part.scaled(part.host.user_seconds) for part in parts),
            "kernel_seconds": sum(part.scaled(part.host.kernel_seconds) for part in parts),
            "idle_seconds": sum(part.scaled(part.host.idle_seconds) for part in parts),
            "conntrack_full": False,
        },
        "tool_usage": {
            "user_seconds": sum(part.scaled(part.spent.user_seconds) for part in parts),
            "kernel_seconds": sum(part.scaled(part.spent.kernel_seconds) for part in parts),
            "threads": load.threads,
        },
    }
