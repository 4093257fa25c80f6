"""Sends runs or slices, with the host's counters read around each, and judges the outcome."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, Callable, Sequence

from ..._core.host import Host
from . import counters
from .h2load import MAX_SECONDS
from .probe import Probe
from .result import Part, result_of, run_of
from .run import InvalidRun, Load, Sender, Window
from .validity import require_few_errors, require_work


@dataclass(frozen=True)
class Session:
    host: Host
    load: Load
    probe: Probe
    sender: Sender

    def send(self, window: Window) -> Callable[[], Part]:
        """What it returns reads the tool's figures."""
        before = counters.read(self.host)
        sent = self.sender(window)
        usage = counters.usage(before, counters.read(self.host))
        # It comes first, being the cause of whatever else failed.
        if usage.conntrack_full:
            raise InvalidRun(counters.table_full("the host that sends the load"))
        return lambda: Part(sent.read(), sent.spent, usage, window.exact)

    def run(self, seconds: int, runs: int, exact: bool) -> dict[str, Any]:
        load = self.load
        # Until all connections are open, and answers come at the full rate.
        lead = 0.1 + load.connections / 1000 + load.habits.answer_seconds if exact else 0
        # Logs are read after as many runs as they have room for, so that the runs leave no gaps.
        together = max(MAX_SECONDS // seconds, 1)
        parts: list[Part] = []
        while count := min(together, runs - len(parts)):
            with self.probe.watching():
                unread = [self.send(Window(time.time(), lead, seconds, exact)) for _ in range(count)]
            parts += [read() for read in unread]
            self.require_good_answers(parts)
            require_work([part.tally for part in parts], load)
        return result_of([run_of([part.tally], [part.tally], load) for part in parts], parts, load)

    def require_good_answers(self, parts: Sequence[Part]) -> None:
        self.probe.require_expected()
        require_few_errors([part.tally for part in parts], self.load, self.probe.errors)
