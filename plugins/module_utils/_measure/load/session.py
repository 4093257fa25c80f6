"""Sends runs or slices, with the host's counters read around each, and judges the outcome."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, Callable, Mapping, Sequence

from ..._core.host import Host
from ..start_time import wait_until
from . import counters, histogram
from .h2load import MAX_SECONDS
from .probe import Probe
from .result import Part, errors_of, failures_of, require_few_errors, require_work, result_of, run_of
from .run import InvalidRun, Load, Sender, Window

_MOST_LATE = 0.02
_PROBE_GRACE = 0.05
# Enough to tell a changed answer from one that varies.
_SLICES_WITH_CONTENT = 500


@dataclass(frozen=True)
class Session:
    host: Host
    load: Load
    probe: Probe
    sender: Sender

    def runs(self, options: Mapping[str, Any], exact: bool) -> dict[str, Any]:
        load, seconds, runs = self.load, options["duration"], options["runs"]
        wait_until(options["start_at"])
        if options["warmup"]:
            # Not judged: a cold service may well time out.
            self.sender(Window(time.time(), 0, options["warmup"], exact))
        # Until all connections are open, and answers come at the full rate.
        lead = 0.1 + load.connections / 1000 + load.habits.answer_seconds if exact else 0
        # Logs are read after as many runs as they have room for, so that the runs leave no gaps.
        together = max(MAX_SECONDS // seconds, 1)
        parts: list[Part] = []
        while count := min(together, runs - len(parts)):
            with self.probe.watching():
                unread = [self._send(Window(time.time(), lead, seconds, exact)) for dummy in range(count)]
            parts += [read() for read in unread]
            self._require_good_answers(parts)
            require_work([part.tally for part in parts], load)
        return result_of([run_of([part.tally], [part.tally], load) for part in parts], parts, load) if parts else {}

    def slices(self, windows: list[Window]) -> dict[str, Any]:
        """Short loads on a fixed timetable, with silent gaps in which the server can be changed."""
        unread = [self._send_slice(window) for window in windows]
        parts = [read() if read else None for read in unread]
        sent = [part for part in parts if part]
        self._require_good_answers(sent)
        usable = [part if part and _on_time(part, window) else None for part, window in zip(parts, windows)]
        counted = [part for part in usable if part]
        if not counted:
            raise InvalidRun("The run is invalid: every slice began late. Check this host's clock and load.")
        tallies = [part.tally for part in counted]
        # Leaving such a slice out would hide a stall of the service.
        if not all(tally.requests for tally in tallies):
            raise InvalidRun(
                "The run is invalid: the service answered no request for a whole slice. Lengthen the slices."
            )
        require_work(tallies, self.load)
        run = run_of(tallies, [part.tally for part in sent], self.load)
        figures = [_figures(part, self.load) if part else None for part in usable]
        for own, window in zip(figures[:_SLICES_WITH_CONTENT], windows):
            if own and (glimpse := self.probe.glimpses.get(window.end)):
                own["answer"] = glimpse
        return {**result_of([run], counted, self.load), "slices": figures}

    def _send_slice(self, window: Window) -> Callable[[], Part] | None:
        wait_until(window.begin)
        if time.time() > window.begin + _MOST_LATE:
            return None
        # Once the tool is under way, and mostly before it counts.
        glance = self.probe.glance(window.begin + window.settle / 2, window.end)
        unread = self._send(window)
        glance.join(_PROBE_GRACE)
        return unread

    def _send(self, window: Window) -> Callable[[], Part]:
        """What it returns reads the tool's figures."""
        before = counters.read(self.host)
        spent, read = self.sender(window)
        counters.require_room(before, after := counters.read(self.host), "the host that sends the load")
        return lambda: Part(read(), spent, counters.usage(before, after), window.exact)

    def _require_good_answers(self, parts: Sequence[Part]) -> None:
        self.probe.require_expected()
        require_few_errors([part.tally for part in parts], self.load, self.probe.errors)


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
