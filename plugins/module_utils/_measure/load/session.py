"""What runs and slices share: sending with the host's counters read around it, and judging the outcome."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..._core.host import Host
from . import counters
from .probe import Probe
from .result import Part
from .run import InvalidRun, Load, Sender, Sent, Window
from .validity import require_few_errors


@dataclass(frozen=True)
class Unread:
    sent: Sent
    host: counters.Usage
    exact: bool

    def read(self) -> Part:
        return Part(self.sent.read(), self.sent.spent, self.host, self.exact)


@dataclass(frozen=True)
class Session:
    host: Host
    load: Load
    probe: Probe
    sender: Sender

    def send(self, window: Window) -> Unread:
        before = counters.read(self.host)
        sent = self.sender(window)
        usage = counters.usage(before, counters.read(self.host))
        # It comes first, being the cause of whatever else failed.
        if usage.conntrack_full:
            raise InvalidRun(counters.table_full("the host that sends the load"))
        return Unread(sent, usage, window.exact)

    def require_good_answers(self, parts: Sequence[Part]) -> None:
        self.probe.require_expected()
        require_few_errors([part.tally for part in parts], self.load, self.probe.errors)
