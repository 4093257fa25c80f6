"""h2load's figures. They come from its log, which reads alike in every release, and outlives a kill."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Iterable

from .run import NO_ERRORS, InvalidRun, Tally, Window, percentiles_ms

_SUMMARY = re.compile(
    r"^requests: .*?(\d+) done, \d+ succeeded, \d+ failed, (\d+) errored, (\d+) timeout\n"
    r"status codes: .*\ntraffic: \S+ \((\d+)\) total",
    re.MULTILINE,
)
_INCOMPLETE = "h2load's log lacks requests. Make room in the temporary directory, or shorten the duration."


def parse(log: Iterable[str], window: Window, timeout: int) -> Tally:
    """Each line has a request's start, its status or -1, and its duration, in microseconds."""
    count_from, end = (window.count_from * 1e6, window.end * 1e6) if window.exact else (0, math.inf)
    errors, answers, closed, first = dict(NO_ERRORS), 0, 0, math.inf
    microseconds: Counter[int] = Counter()
    for line in log:
        # A kill may cut the last one short.
        if not line.endswith("\n"):
            break
        try:
            start, status, taken = map(int, line.split("\t"))
        except ValueError:
            raise InvalidRun(_INCOMPLETE) from None
        # As when it crossed the server's notice that the connection ends.
        if status == -1:
            closed += 1
            continue
        answers += 1
        first = min(first, start)
        if not 200 <= status < 300:
            errors["redirect" if 300 <= status < 400 else "status"] += 1
        elif taken > timeout * 1e6:
            errors["timeout"] += 1
        elif count_from <= start + taken < end:
            microseconds[taken] += 1
    started_at, seconds = window.counted(first / 1e6 if answers else 0)
    requests, latency = sum(microseconds.values()), percentiles_ms(microseconds)
    return Tally(started_at, seconds if window.exact else window.seconds, requests, latency, answers, errors, closed)


def with_summary(tally: Tally, output: str) -> Tally:
    """Adds what only an h2load that ended by itself tells."""
    summary = _SUMMARY.search(output)
    if summary is None:
        raise InvalidRun(f"h2load printed no figures: {output[-300:]!r}")
    done, errored, timed_out, bytes_read = map(int, summary.groups())
    if tally.answers + tally.closed != done:
        raise InvalidRun(_INCOMPLETE)
    errors = {**tally.errors, "timeout": tally.errors["timeout"] + timed_out}
    # A lost connection is counted once for its request, and once more for those it would have sent.
    closed = tally.closed + math.ceil(max(errored - tally.closed - 2 * timed_out, 0) / 2)
    return replace(tally, errors=errors, closed=closed, bytes_read=bytes_read)
