"""A measurement in slices, between which the server flips a change: its calls, and the pairs that come of them."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils._core import cpu_time
from ....module_utils._core.errors import HostError
from ....module_utils._measure.load import histogram
from ....module_utils._measure.load.run import InvalidRun
from ....module_utils._timer.messages import Schedule
from ..._ansible.remote import Remote
from ..._ansible.time_limit import answering
from ..figures import Glimpse, Pair
from ..source import Unsafe
from . import clock, recorder, slices
from .calls import Call
from .flips import Flips
from .measurement import Measurement, without_tool
from .slices import Slice

_LOOK_SECONDS = 30


@dataclass(kw_only=True)
class SlicedMeasurement(Measurement):
    flips: Flips

    def slices(self) -> tuple[list[Pair], list[Glimpse]]:
        if self.flips.unsafe:
            raise Unsafe(self.flips.unsafe)
        self.require_answers()
        if len(self.flips.slices) != len(self._schedule.sides):
            raise InvalidRun("The server stopped switching the change on and off before the last slice.")
        joined, glimpses = [], []
        for number, (side, lines) in enumerate(zip(self._schedule.sides, self.flips.slices, strict=True)):
            sent = {sender: answer["slices"][number] for sender, answer in self.sent.items()}
            joined.append(self._slice(lines, sent))
            answers = [one["answer"] for one in sent.values() if lines and one and "answer" in one]
            glimpses += [(side == "1", answer["number"], answer["content"]) for answer in answers]
        return slices.blocks(self._schedule.sides, joined), glimpses

    @property
    def _schedule(self) -> Schedule:
        assert self.flips.schedule
        return self.flips.schedule

    @property
    def _load_seconds(self) -> int:
        return self.flips.seconds

    def _make(self, call: Call, remote: Remote) -> None:
        match call.kind:
            case "clock":
                self.clocks[call.host] = clock.read(remote.shell)
            case "start flips":
                self._start_flips(call.host, remote)
            case "collect flips" if self.flips.armed:
                self._collect_flips(call.host, remote)
            case _:
                super()._make(call, remote)
                # The server's turn comes once its last flip is over.
                if call.host in self.sent and call.host != self.settings.server and not self.problems:
                    self._require_steady_clock(call.host, remote)

    def _start_flips(self, server: str, remote: Remote) -> None:
        flips, own = self.flips, clock.read(remote.shell)
        self.clocks[server] = own
        self.readings.append(recorder.read_counters(remote.shell))
        flips.rehearse(remote)
        # A server that sends the load itself has but one clock.
        doubt = max((one.doubt + own.doubt for name, one in self.clocks.items() if name != server), default=0)
        begin = time.time() + self._lead_seconds + self.settings.start_delay
        flips.schedule = slices.schedule(flips.pace, flips.flip_seconds, doubt, flips.seconds, begin, flips.seed)
        flips.start(remote, replace(flips.schedule, start_at=begin + own.ahead))

    def _collect_flips(self, server: str, remote: Remote) -> None:
        cause = self.flips.collect(remote, abort=bool(self.problems))
        if not self.flips.slices:
            self.problems += [cause] if cause else []
        elif not self.problems:
            with answering(_LOOK_SECONDS):
                self.readings.append(recorder.read_counters(remote.shell))
            self._require_steady_clock(server, remote)

    def _require_steady_clock(self, host: str, remote: Remote) -> None:
        """A host that is one slice out of step makes a slower step look faster."""
        with answering(_LOOK_SECONDS):
            now = clock.read(remote.shell, readings=2)
        if not now.agrees_with(self.clocks[host]):
            moved = now.ahead - self.clocks[host].ahead
            raise HostError(f"Its clock moved by {moved:+.2f} s against the controller's during the slices.")

    def _timing(self, sender: str, remote: Remote) -> dict[str, Any]:
        shared = {name: getattr(self._schedule, name) for name in ("period", "settle", "seconds")}
        start_at = self._schedule.start_at + self.clocks[sender].ahead
        return {"warmup": 0, "slices": {"start_at": start_at, "count": len(self._schedule.sides), **shared}}

    def _slice(self, lines: list[str] | None, sent: dict[str, dict[str, Any]]) -> Slice | None:
        if not lines or not all(sent.values()):
            return None
        use = cpu_time.between(*map(cpu_time.parse, lines))
        if own := sent.get(self.settings.server):
            usage = self.sent[self.settings.server]["tool_usage"]
            use = without_tool(use, usage, own["tool_cpu_seconds"] / own["seconds"])
        return Slice(
            sum(one["requests"] / one["seconds"] for one in sent.values()),
            histogram.read(*(one["latency_histogram"] for one in sent.values())),
            use,
            sum(one["requests"] for one in sent.values()),
            sum(one["failed"] for one in sent.values()),
        )
