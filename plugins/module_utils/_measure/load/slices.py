"""Short loads on a fixed timetable, with silent gaps in which the server can be changed."""

from __future__ import annotations

import time
from typing import Any, Callable, Mapping

from ..._core.errors import Refusal
from ..start_time import wait_until
from . import histogram
from .options import SLICES
from .result import Part, result_of, run_of
from .run import InvalidRun, Load, Window
from .session import Session
from .validity import errors_of, failures_of, require_work

MAX_SECONDS = 3600
_MOST_LATE = 0.02
_PROBE_GRACE = 0.05
# Enough to tell a changed answer from one that varies.
_SLICES_WITH_CONTENT = 500


def windows_of(slices: Mapping[str, Any]) -> list[Window]:
    for name, option in SLICES.items():
        option.require_within(f"slices.{name}", slices[name])
    start_at, period, settle, seconds = (slices[name] for name in ("start_at", "period", "settle", "seconds"))
    if settle + seconds >= period:
        raise Refusal("slices.period must be longer than settle and seconds together, to leave a gap.")
    if period * slices["count"] > MAX_SECONDS:
        raise Refusal(f"The slices may take {MAX_SECONDS} seconds at most. Lower slices.count.")
    return [Window(start_at + index * period, settle, seconds, exact=True) for index in range(slices["count"])]


def measure(session: Session, windows: list[Window]) -> dict[str, Any]:
    unread = [_send(session, window) for window in windows]
    parts = [read() if read else None for read in unread]
    sent = [part for part in parts if part]
    session.require_good_answers(sent)
    usable = [part if part and _on_time(part, window) else None for part, window in zip(parts, windows)]
    counted = [part for part in usable if part]
    if not counted:
        raise InvalidRun("The run is invalid: every slice began late. Check this host's clock and load.")
    tallies = [part.tally for part in counted]
    # Leaving such a slice out would hide a stall of the service.
    if not all(tally.requests for tally in tallies):
        raise InvalidRun("The run is invalid: the service answered no request for a whole slice. Lengthen the slices.")
    require_work(tallies, session.load)
    run = run_of(tallies, [part.tally for part in sent], session.load)
    figures = [_figures(part, session.load) if part else None for part in usable]
    for own, window in zip(figures[:_SLICES_WITH_CONTENT], windows):
        if own and (glimpse := session.probe.glimpses.get(window.end)):
            own["answer"] = glimpse
    return {**result_of([run], counted, session.load), "slices": figures}


def _send(session: Session, window: Window) -> Callable[[], Part] | None:
    wait_until(window.begin)
    if time.time() > window.begin + _MOST_LATE:
        return None
    # Once the tool is under way, and mostly before it counts.
    glance = session.probe.glance(window.begin + window.settle / 2, window.end)
    unread = session.send(window)
    glance.join(_PROBE_GRACE)
    return unread


def _on_time(part: Part, window: Window) -> bool:
    """A late end is no reason to leave it out. Nothing is counted then, and a stall of the service causes one."""
    return part.spent.began <= window.begin + _MOST_LATE and part.tally.started_at <= window.count_from + _MOST_LATE


def _figures(part: Part, load: Load) -> dict[str, Any]:
    return {
        "requests": part.tally.requests,
        "errors": errors_of([part.tally], load),
        "seconds": part.tally.seconds,
        "failed": failures_of([part.tally], load),
        "latency_ms": histogram.percentiles_ms(part.tally.latencies),
        "latency_histogram": histogram.text_of(part.tally.latencies),
        "tool_cpu_seconds": round(part.scaled(part.spent.user_seconds + part.spent.kernel_seconds), 6),
    }
