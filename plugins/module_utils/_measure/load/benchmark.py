"""A warm-up and some runs from one host, reduced to their medians."""

from __future__ import annotations

import os
import resource
from dataclasses import asdict, replace
from statistics import median
from typing import Any, Callable, Mapping

from ..._core.errors import Refusal
from ..._core.host import Host
from ..start_time import wait_until
from . import counters, h2load, probe, tools
from .request import request_of
from .run import PERCENTILES, InvalidRun, Load, Tally, require_valid

_LIMITS = {
    "duration": (1, 3600),
    "warmup": (0, 3600),
    "runs": (0, 100),
    "connections": (1, 100_000),
    "threads": (1, 1024),
    "timeout": (1, 3600),
    "startup_timeout": (0, 3600),
}
_NO_SECRETS = {"accept", "accept-encoding", "accept-language", "connection", "content-type", "host", "user-agent"}


def benchmark(host: Host, options: Mapping[str, Any], check_mode: bool, warn: Callable[[str], None]) -> dict[str, Any]:
    load = load_of(options)
    _allow_descriptors(load.connections)
    probe.await_success(load, options["startup_timeout"])
    tool, package = tools.provide(host, options["tool"], options["install"], check_mode)
    if tool == "h2load":
        if max(options["duration"], options["warmup"]) > h2load.MAX_SECONDS:
            raise Refusal(
                f"With h2load, duration and warmup may be {h2load.MAX_SECONDS} seconds at most. "
                "Shorten them, and raise runs to measure as long."
            )
        if set(map(str.lower, load.request.headers)) - _NO_SECRETS:
            warn("h2load takes headers only as arguments, so the process list shows them. With wrk it does not.")
    settings = {**load.request.without_secrets(), **{name: options[name] for name in _LIMITS}}
    result = {
        "changed": package is not None,
        "previewed": check_mode,
        "installed": package,
        "tool": tool,
        "load": settings,
    }
    if check_mode:
        return result
    wait_until(options["start_at"])
    if options["warmup"]:
        # Not judged: a cold service may well time out.
        tools.RUNNERS[tool](host, load, options["warmup"])
    return {**result, **(_measure(host, tool, load, options["duration"], options["runs"]) if options["runs"] else {})}


def load_of(options: Mapping[str, Any]) -> Load:
    for name, (least, most) in _LIMITS.items():
        if options[name] is None or not least <= options[name] <= most:
            raise Refusal(f"{name} must be between {least} and {most}, and is {options[name]}.")
    connections = options["connections"]
    return Load(request_of(options), connections, min(options["threads"], connections), options["timeout"])


def _measure(host: Host, tool: str, load: Load, seconds: int, runs: int) -> dict[str, Any]:
    before, times = counters.read(host), os.times()
    tallies = [_valid_run(host, tool, load, seconds) for _ in range(runs)]
    after, later = counters.read(host), os.times()
    user, kernel = later.children_user - times.children_user, later.children_system - times.children_system
    figures: list[dict[str, Any]] = [
        {**asdict(tally), "requests_per_second": round(tally.requests / tally.seconds, 2)} for tally in tallies
    ]
    return {
        "requests_per_second": median(run["requests_per_second"] for run in figures),
        "latency_ms": {name: median(tally.latency_ms[name] for tally in tallies) for name in PERCENTILES},
        "runs": figures,
        # Not "started": async_status takes a result with that key for an unfinished one.
        "started_at": before.clock,
        "seconds": sum(tally.seconds for tally in tallies),
        "host_usage": asdict(counters.usage(before, after)),
        "tool_usage": {"user_seconds": user, "kernel_seconds": kernel, "threads": load.threads},
    }


def _valid_run(host: Host, tool: str, load: Load, seconds: int) -> Tally:
    before = counters.read(host)
    try:
        with probe.watching(load) as seen:
            tally = tools.RUNNERS[tool](host, load, seconds)
    finally:
        # It comes first, being the cause of whatever else failed.
        if counters.usage(before, counters.read(host)).conntrack_full:
            raise InvalidRun(counters.table_full("the host that sends the load"))
    require_valid(replace(tally, errors={kind: count or seen.get(kind, 0) for kind, count in tally.errors.items()}))
    return tally


def _allow_descriptors(connections: int) -> None:
    """A login session gets 1,024 unless it asks for more."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if connections + 100 > most:
        raise Refusal(
            f"This user may open {most} files, too few for {connections} connections. Raise its nofile limit."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, connections + 4096), most))
