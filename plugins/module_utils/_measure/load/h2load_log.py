"""h2load's figures. They come from its log, which reads alike in every release, and outlives a kill."""

from __future__ import annotations

import math
from collections import Counter
from typing import Iterable

from . import histogram
from .run import NO_ERRORS, InvalidRun, Tally, Window

_INCOMPLETE = "h2load's log lacks requests. Make room in the temporary directory, or shorten the duration."


def parse(log: Iterable[str], window: Window, timeout: int) -> Tally:
    """Each line has a request's start, its status or -1, and its duration, in microseconds."""
    count_from, end = (window.count_from * 1e6, window.end * 1e6) if window.exact else (0, math.inf)
    errors, answers, requests, closed, first, last = dict(NO_ERRORS), 0, 0, 0, math.inf, 0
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
        first, last = min(first, start), max(last, start + taken)
        if not 200 <= status < 300:
            errors["redirect" if 300 <= status < 400 else "status"] += 1
        elif taken > timeout * 1e6:
            errors["timeout"] += 1
        elif count_from <= start + taken and start < end:
            microseconds[taken] += 1
            requests += start + taken < end
    started_at, seconds = window.counted(first / 1e6 if answers else 0)
    overrun = 0 if window.exact else max(last / 1e6 - window.end, 0)
    return Tally(started_at, seconds + overrun, requests, histogram.coarse(microseconds), answers, errors, closed)
