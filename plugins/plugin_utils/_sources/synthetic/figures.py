"""The answers of all clients, and the server's counters, as one result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ....module_utils._core.cpu_time import Use
from ....module_utils._measure.load import counters, histogram
from ....module_utils._measure.load.run import InvalidRun
from ..._codec import decode, plain
from ..figures import Answer, Figures, ServerCpu, Surroundings, failed_percent
from . import recorder
from .measurement import Measurement

# A client that runs alone for a while gets the whole server, which would inflate the sum.
_LEAST_OVERLAP = 0.9
_LEAST_PROFILED = 0.5
_SATURATED = 0.85
_LEAST_KERNEL_PERCENT = 5
_MOST_UNITS = 5
_TIMING = "Raise benchmark_start_delay."
ON_THE_SERVER = (
    "The load ran on the server itself. It competed for the CPU, gained from each step too, and went over loopback, "
    "which most firewalls accept early. Set benchmark_clients."
)
LITTLE_KERNEL_TIME = (
    f"The server spent under {_LEAST_KERNEL_PERCENT}% of its busy time in the kernel, so no step is likely to pay off."
)


@dataclass(frozen=True)
class _Period:
    started_at: float
    seconds: float


@dataclass(frozen=True)
class _Sent(_Period):
    requests_per_second: float
    latency_histogram: str
    runs: list[dict[str, Any]]
    host_usage: counters.Usage
    tool_usage: dict[str, float]
    answers: list[Answer] = field(default_factory=list)
    bytes_per_answer: float | None = None


Timed = TypeVar("Timed", bound=_Period)


def figures_of(measured: Measurement) -> Figures:
    server = measured.settings.server
    measured.require_answers()
    sent = {sender: _by_our_clock(measured, sender, _Sent, answer) for sender, answer in measured.sent.items()}
    if (overlap := _overlap(list(sent.values()))) < _LEAST_OVERLAP:
        raise InvalidRun(f"The run is invalid: the clients ran together for only {overlap:.0%} of it. {_TIMING}")
    # Not the median of the runs: the CPU time is that of them all.
    served = sum(sum(run["requests"] for run in one.runs) / one.seconds for one in sent.values())
    use, first = _use(measured, sent), next(iter(sent.values()))
    cpu, latencies = ServerCpu.of(use, served), histogram.read(*(one.latency_histogram for one in sent.values()))
    busy_clients = [name for name, one in sent.items() if _saturated(one, shared=name == server)]
    troubles = [f"the load tool on {name} was short of CPU" for name in busy_clients]
    return Figures(
        round(sum(one.requests_per_second for one in sent.values()), 2),
        histogram.percentiles_ms(latencies),
        cpu,
        _warnings(busy_clients, cpu, server in sent),
        first.answers,
        first.bytes_per_answer,
        failed_percent([run for one in sent.values() for run in one.runs]),
        histogram.text_of(latencies),
        Surroundings.of(use, _busiest_units(measured.readings), troubles),
    )


def without_tool(use: Use, tool: Mapping[str, float], tool_cpus: float) -> Use:
    """Where the server sends its own load."""
    in_kernel = tool["kernel_seconds"] / ((tool["user_seconds"] + tool["kernel_seconds"]) or 1)
    return replace(use, user=use.user - tool_cpus * (1 - in_kernel), kernel=use.kernel - tool_cpus * in_kernel)


def load_of(measured: Measurement) -> dict[str, Any]:
    """The settings, without their secrets."""
    tools = {sender: answer["tool"] for sender, answer in measured.sent.items()}
    return {
        **next(iter(measured.sent.values()))["load"],
        "senders": tools,
        "on_the_server": measured.settings.server in tools,
    }


def profile_of(measured: Measurement) -> dict[str, Any] | None:
    """Of a measurement that has its figures."""
    if measured.profile is None or "problem" in measured.profile:
        return measured.profile
    sender, answer = next(iter(measured.sent.items()))
    perf = _by_our_clock(measured, measured.settings.server, _Period, measured.profile)
    load = _by_our_clock(measured, sender, _Period, answer)
    if _overlap([perf, load]) < _LEAST_PROFILED:
        apart = abs(perf.started_at - load.started_at)
        return {"problem": f"perf and the load did not run at the same time: they began {apart:.0f} s apart. {_TIMING}"}
    return {key: measured.profile[key] for key in ("samples", "shares_percent", "stacks", "blind_spots")}


def published(measured: Measurement, check_mode: bool) -> dict[str, Any]:
    """The fact benchmark_result."""
    try:
        if check_mode:
            measured.require_answers()
            return {"requests_per_second": None, "latency_ms": None, "load": load_of(measured), "warnings": []}
        figures = plain(figures_of(measured))
    except InvalidRun as error:
        return {"problem": str(error)}
    # Only tune has a use for these.
    del figures["latency_histogram"], figures["surroundings"]
    for answer in figures["answers"]:
        del answer["content"]
    runs = [{"client": sender, **run} for sender, answer in measured.sent.items() for run in answer["runs"]]
    return {**figures, "runs": runs, "load": load_of(measured), "profile": profile_of(measured)}


def _overlap(periods: Sequence[_Period]) -> float:
    """The share of the longest during which all ran."""
    together = min(one.started_at + one.seconds for one in periods) - max(one.started_at for one in periods)
    return max(together / max(one.seconds for one in periods), 0)


def _by_our_clock(measured: Measurement, host: str, kind: type[Timed], answer: Mapping[str, Any]) -> Timed:
    period = decode(kind, answer)
    return replace(period, started_at=period.started_at - measured.clock_of(host).ahead)


def _use(measured: Measurement, sent: Mapping[str, _Sent]) -> Use:
    """The server's, while all clients sent load."""
    server = measured.settings.server
    if own := sent.get(server):
        tool = own.tool_usage
        busy = Use(own.host_usage.user_seconds / own.seconds, own.host_usage.kernel_seconds / own.seconds)
        return without_tool(busy, tool, (tool["user_seconds"] + tool["kernel_seconds"]) / own.seconds)
    begin = max(one.started_at for one in sent.values()) + measured.clock_of(server).ahead
    end = min(one.started_at + one.seconds for one in sent.values()) + measured.clock_of(server).ahead
    doubt = min(2 * max((one.doubt for one in measured.clocks.values()), default=0), (end - begin) / 4)
    if (recorded := recorder.use_within(measured.cpu, begin + doubt, end - doubt)) is None:
        raise InvalidRun(
            f"The run is invalid: the CPU time of {server} could not be read while the load ran. "
            "Check that it has room in /tmp, or lengthen benchmark_duration."
        )
    return recorded


def _busiest_units(readings: Sequence[counters.Counters]) -> dict[str, float]:
    if len(readings) != 2:
        return {}
    before, after = readings
    seconds = after.cpu.at - before.cpu.at
    used = {unit: (now - before.unit_seconds.get(unit, 0)) / seconds for unit, now in after.unit_seconds.items()}
    busiest = sorted(used, key=used.__getitem__, reverse=True)[:_MOST_UNITS]
    return {unit: round(used[unit], 2) for unit in busiest if used[unit] >= 0.01}


def _warnings(busy_clients: Sequence[str], cpu: ServerCpu, is_on_the_server: bool) -> list[str]:
    return [
        *([ON_THE_SERVER] if is_on_the_server else []),
        *(
            f"The load tool on {name} was short of CPU, so the figures may be its limit and not the server's. "
            "Raise benchmark_threads, or add to benchmark_clients."
            for name in busy_clients
        ),
        *([LITTLE_KERNEL_TIME] if cpu.kernel_percent < _LEAST_KERNEL_PERCENT else []),
    ]


def _saturated(sent: _Sent, shared: bool) -> bool:
    tool, host = sent.tool_usage, sent.host_usage
    if tool["user_seconds"] + tool["kernel_seconds"] >= _SATURATED * tool["threads"] * sent.seconds:
        return True
    busy = host.user_seconds + host.kernel_seconds
    return not shared and busy > _SATURATED * (busy + host.idle_seconds)
