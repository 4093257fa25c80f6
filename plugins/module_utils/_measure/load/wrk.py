"""Runs wrk, and takes its figures from a hook rather than from its report, whose units vary."""

from __future__ import annotations

import json
import math
import signal
import tempfile
from dataclasses import replace
from typing import Callable

from . import histogram
from .process import Ended, Process
from .run import NO_ERRORS, InvalidRun, Load, Sender, Spent, Tally, Window
from .wrk_script import MARK, script

# At a rate, each connection has a thread with its own copy of the requests.
MAX_PACED_CONNECTIONS = 1024
_MAX_PACED_BYTES = 128 * 2**20
GRACE_SECONDS = 5


def obstacle(load: Load) -> str | None:
    if load.http2:
        return "speak HTTP/2"
    if load.rate and load.connections > MAX_PACED_CONNECTIONS:
        return f"hold a rate on more than {MAX_PACED_CONNECTIONS} connections"
    if load.rate and load.connections * load.mix.body_bytes > _MAX_PACED_BYTES:
        return f"hold a rate where the bodies, times the connections, exceed {_MAX_PACED_BYTES} bytes"
    return None


def sender(load: Load, folder: str) -> Sender:
    # The requests go into a file that only we can read, and so stay out of the process list.
    with open(f"{folder}/script.lua", "w", encoding="ascii") as file:
        file.write(script(load))
    options = {"connections": load.connections, "threads": load.threads, "timeout": load.timeout}
    argv = ["wrk", *(f"--{name}={value}" for name, value in options.items()), f"--script={file.name}"]

    def send(window: Window) -> tuple[Spent, Callable[[], Tally]]:
        duration = math.ceil(window.settle + window.seconds)
        times = [window.begin, window.count_from, window.end, *([] if window.exact else [duration])]
        words = [*argv, f"--duration={duration}", f"{load.mix.requests[0].origin}/", *map(str, times)]
        stem = f"{tempfile.mkdtemp(dir=folder)}/wrk"
        process = Process(words, stem, window.end + load.timeout + GRACE_SECONDS, {"LC_ALL": "C"})
        # The hook stops the threads, but wrk itself sleeps for whole seconds.
        if window.exact and not process.ends_by(window.end):
            process.send(signal.SIGINT)
        ended = process.finish()
        return ended.spent, lambda: _read(ended, load, window)

    return send


def parse(output: str, load: Load, window: Window) -> Tally:
    try:
        raw = json.loads(output.rpartition(MARK)[2])
        answers, status, hung = int(raw["answers"]), int(raw["status"]), int(raw["hung"])
        # At a rate, the hook times each request from when it was due.
        slow = max(int(raw["timeout"]), int(raw["slow"]))
        errors = {"connection": int(raw["connect"]), "timeout": slow + hung, "status": status}
        errors = {**NO_ERRORS, **errors, "redirect": int(raw["redirects"])}
        good, latencies = max(answers - status - slow, 0), histogram.coarse(dict(raw["latencies"]))
        seconds, closed = raw["microseconds"] / 1e6, int(raw["closed"])
        whole = Tally(raw["ready_at"], seconds, good, latencies, answers, errors, closed, raw["bytes"])
        if not window.exact:
            return whole
        started_at, seconds = window.counted(raw["ready_at"])
        if load.rate:
            # A thread that starts late catches up.
            return replace(whole, started_at=started_at, seconds=window.seconds, requests=int(raw["counted"]))
        # But for each connection's first, a request follows an answer or a failure. Only the good share is work.
        outcomes = max(raw["calls"] - load.connections, answers, 1)
        requests = min(round(raw["counted"] * good / outcomes), good)
        return replace(whole, started_at=started_at, seconds=seconds, requests=requests)
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise InvalidRun(f"wrk printed no figures: {output[-300:]!r}") from error


def _read(ended: Ended, load: Load, window: Window) -> Tally:
    if ended.status is None:
        raise InvalidRun("wrk did not end in time, and was killed. Check that the service still accepts connections.")
    # wrk catches the signal only once it has reached the service and started its threads.
    if ended.status == -signal.SIGINT:
        raise InvalidRun("wrk was still starting when its time was up. Check this host's load, and the service.")
    if ended.status != 0:
        raise InvalidRun(f"wrk failed with status {ended.status}: {ended.printed('err', 300)}")
    return parse(ended.printed(), load, window)
