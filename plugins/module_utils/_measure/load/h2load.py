"""Runs h2load over HTTP/1.1, as wrk does. Percentiles come from its log, which reads alike in every release."""

from __future__ import annotations

import re
import tempfile
from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from typing import Iterable

from ..._core.host import Host
from .run import PERCENTILES, InvalidRun, Load, Tally, output_of

# Its log takes some 25 bytes of temporary space for each request.
MAX_SECONDS = 120
_SUMMARY = re.compile(
    r"^requests: .*?(\d+) done, \d+ succeeded, (\d+) failed, (\d+) errored, (\d+) timeout\n"
    r"status codes: \d+ 2xx, (\d+) 3xx, (\d+) 4xx, (\d+) 5xx$",
    re.MULTILINE,
)


def run(host: Host, load: Load, seconds: int) -> Tally:
    request = load.request
    headers = {":authority" if name == "Host" else name: value for name, value in request.headers.items()}
    argv = ["h2load", "--h1", f"--duration={seconds}", f"--clients={load.connections}", f"--threads={load.threads}"]
    argv += [f"--connection-inactivity-timeout={load.timeout}", f"--header=:method: {request.method}"]
    argv += [f"--header={name}: {value}" for name, value in headers.items()]
    if request.body == b"":
        # It cannot send an empty file.
        argv.append("--header=Content-Length: 0")
    with tempfile.TemporaryDirectory() as folder:
        for option, content in {"input-file": (request.origin + request.target).encode(), "data": request.body}.items():
            if content:
                with open(f"{folder}/{option}", "wb") as file:
                    file.write(content)
                argv.append(f"--{option}={folder}/{option}")
        with open(f"{folder}/log", "w+", encoding="ascii") as log:
            return parse(output_of(host, [*argv, f"--log-file={log.name}"]), log, seconds, load.timeout)


def parse(output: str, log: Iterable[str], seconds: int, timeout: int) -> Tally:
    summary = _SUMMARY.search(output)
    if summary is None:
        raise InvalidRun(f"h2load printed no figures: {output[-300:]!r}")
    done, failed, errored, timed_out, redirects, *classed = map(int, summary.groups())
    try:
        microseconds = Counter(int(line.split("\t")[2]) for line in log)
    except (IndexError, ValueError):
        microseconds = Counter()
    if sum(microseconds.values()) != done:
        raise InvalidRun("h2load's log lacks requests. Make room in the temporary directory, or shorten the duration.")
    slow = sum(count for value, count in microseconds.items() if value > timeout * 1e6)
    # A status of 600 or more is in none of its classes, and shows only as a failure.
    bad = max(sum(classed), failed - errored)
    errors = {"connection": errored - timed_out, "timeout": timed_out + slow, "status": bad, "redirect": redirects}
    return Tally(done, seconds, _percentiles_ms(microseconds) if done else {}, errors)


def _percentiles_ms(microseconds: Counter[int]) -> dict[str, float]:
    values = sorted(microseconds)
    ranks = list(accumulate(microseconds[value] for value in values))
    return {name: values[bisect_left(ranks, ranks[-1] * share / 100)] / 1000 for name, share in PERCENTILES.items()}
