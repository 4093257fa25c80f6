"""Runs the user's own load, and reads its figures from a JSON file."""

from __future__ import annotations

import json
import math
import os
import tempfile
from typing import Any, Callable

from ..._core.secrecy import UNVERIFIED_SERVER
from .histogram import PERCENTILES, Histogram, merged
from .process import Ended, Process
from .run import NO_ERRORS, InvalidRun, Load, Sender, Spent, Tally, Window

# For its start and its report.
GRACE_SECONDS = 30
MAX_RESULT_BYTES = 2**20
_EXAMPLE = '{"requests": 5000, "seconds": 10.0, "latency_ms": {"p99": 12.5}}'


def sender(command: str, url: str, load: Load, folder: str) -> Sender:
    # In a file, its text stays out of the process list.
    with open(f"{folder}/command", "w", encoding="utf-8") as file:
        file.write(command + "\n")
    settings = {
        "URL": url,
        "CONNECTIONS": load.connections,
        "THREADS": load.threads,
        "TIMEOUT": load.timeout,
        "RATE": f"{load.rate:.10g}" if load.rate else "",
        "KEEPALIVE": json.dumps(load.keepalive),
        "HTTP_VERSION": "2" if load.http2 else "1.1",
        "CHECK_CERTIFICATES": json.dumps(UNVERIFIED_SERVER not in load.accept),
    }

    def send(window: Window) -> tuple[Spent, Callable[[], Tally]]:
        stem = f"{tempfile.mkdtemp(dir=folder)}/command"
        variables = {**settings, "DURATION": f"{window.seconds:.0f}", "RESULT": f"{stem}.json"}
        environment = {f"HOTPATH_{name}": str(value) for name, value in variables.items()}
        limit = window.seconds + load.timeout + GRACE_SECONDS
        # timeout ends the command's children too, even if this module is killed.
        argv = ["timeout", "-s", "KILL", f"{limit + 1:.0f}", "/bin/sh", file.name]
        ended = Process(argv, stem, window.begin + limit, environment).finish()
        if ended.status is None:
            raise InvalidRun(
                f"The command did not end within {limit:.0f} seconds, and was killed. Make it stop after "
                "HOTPATH_DURATION seconds."
            )
        return ended.spent, lambda: _read(ended)

    return send


def parse(text: bytes, spent: Spent) -> Tally:
    try:
        raw = json.loads(text)
    except (ValueError, RecursionError):
        raw = None
    if not isinstance(raw, dict):
        raise InvalidRun(f"The command's result is not a JSON object. Write one such as {_EXAMPLE}.")
    requests, failed = round(_number(raw, "requests")), math.ceil(_number(raw, "failed", 0))
    seconds, lived = _number(raw, "seconds"), spent.ended - spent.began
    if not 0.001 <= seconds <= lived + 1:
        raise InvalidRun(f"The command's result has {seconds:g} for seconds, but it ran for {lived:.1f}. Correct that.")
    started_at = _number(raw, "started_at", max(spent.ended - seconds, spent.began))
    if not spent.began - 1 <= started_at <= spent.ended:
        raise InvalidRun(
            "The command's started_at is outside the time that it ran. Give seconds since 1970, or leave it out."
        )
    size = None if raw.get("bytes_per_answer") is None else _number(raw, "bytes_per_answer") * requests
    latencies = _at_worst(_latency(raw), requests)
    return Tally(started_at, seconds, requests, latencies, requests, {**NO_ERRORS, "connection": failed}, 0, size)


def _at_worst(percentiles: dict[str, float], requests: int) -> Histogram:
    """It has these percentiles. Each request takes as long as they allow, so that merging hides no slow run."""
    shares = {"p50": 50, "p90": 40, "p99": 10}
    return merged(
        {round(1000 * percentiles[name]): share * math.ceil(requests / 100)} for name, share in shares.items()
    )


def _latency(raw: dict[str, Any]) -> dict[str, float]:
    given = raw.get("latency_ms")
    named = {f"latency_ms.{name}": value for name, value in given.items()} if isinstance(given, dict) else {}
    latency: dict[str, float] = {}
    higher = None
    # A missing percentile takes the next higher one, which it cannot exceed.
    for name in reversed(list(PERCENTILES)):
        latency[name] = _number(named, f"latency_ms.{name}", higher)
        if higher is not None and latency[name] > higher:
            raise InvalidRun(f"The command's latency_ms.{name} is above a higher percentile. Correct that.")
        higher = latency[name]
    return latency


def _number(raw: dict[str, Any], key: str, default: float | None = None) -> float:
    value = default if raw.get(key) is None else raw[key]
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value < 1e15:
        raise InvalidRun(f"The command's result needs {key}, as a number of 0 or more. An example: {_EXAMPLE}.")
    return float(value)


def _read(ended: Ended) -> Tally:
    if ended.status != 0:
        meaning = ", which means that a program was not found" if ended.status == 127 else ""
        raise InvalidRun(
            f"The command failed with status {ended.status}{meaning}. Its output may hold secrets, and is not shown. "
            "To keep it on that host, make `umask 077; exec >~/load.log 2>&1` the first line of the command."
        )
    path = f"{ended.stem}.json"
    if not os.path.isfile(path):
        raise InvalidRun(f"The command wrote no result. Make it write JSON such as {_EXAMPLE} to $HOTPATH_RESULT.")
    if os.path.getsize(path) > MAX_RESULT_BYTES:
        raise InvalidRun(f"The command's result exceeds {MAX_RESULT_BYTES} bytes. Write only figures: {_EXAMPLE}.")
    with open(path, "rb") as file:
        return parse(file.read(), ended.spent)
