"""A load in slices, between which the server flips a change. A flip may cut a connection, so each call is bounded."""

from __future__ import annotations

import json
import shlex
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ....module_utils._core import cpu_time
from ....module_utils._core.errors import HostError, HotpathError
from ....module_utils._measure.load import histogram
from ....module_utils._measure.load.run import InvalidRun
from ....module_utils._timer.messages import Schedule
from ....module_utils._timer.progress import Phase
from ....module_utils._timer.trial import OBJECTION, SCHEDULE
from ..._ansible.limits import answering
from ..._ansible.remote import Remote
from ..._change.timer_watch import reach
from ..._input.requests import Parameters
from .. import clock
from ..figures import Glimpse, Pair
from ..source import Unsafe
from . import recorder, slices
from .calls import Call
from .measurement import Measurement, without_tool
from .slices import Pace, Slice

_LOOK_SECONDS = 30
_CALL_SECONDS = 15
_PATIENCE_SECONDS = 180
_ABORTED = "The load failed."


@dataclass(kw_only=True)
class SlicedMeasurement(Measurement):
    switch: str
    # That of the side with the step. It holds secrets.
    request: Parameters = field(repr=False)
    pace: Pace
    # For the order of the sides.
    lot: str
    # What the module returned when it armed the timer.
    armed: dict[str, Any] = field(default_factory=dict)
    # By the controller's clock.
    schedule: Schedule = field(init=False, repr=False)
    # For each slice, two lines of the server's CPU counters, or None.
    counted: list[list[str] | None] = field(default_factory=list)
    # Why nobody can say that the host is as it began. Empty once it is seen to be, or if it was never touched.
    unsafe: str = ""

    def slices(self) -> tuple[list[Pair], list[Glimpse]]:
        if self.unsafe:
            raise Unsafe(self.unsafe)
        self.require_answers()
        if len(self.counted) != len(self.schedule.sides):
            raise InvalidRun("The server stopped switching the change on and off before the last slice.")
        joined, glimpses = [], []
        for number, (side, lines) in enumerate(zip(self.schedule.sides, self.counted, strict=True)):
            sent = {sender: answer["slices"][number] for sender, answer in self.sent.items()}
            joined.append(self._slice(lines, sent))
            answers = [one["answer"] for one in sent.values() if lines and one and "answer" in one]
            glimpses += [(side == "1", answer["number"], answer["content"]) for answer in answers]
        return slices.blocks(self.schedule.sides, joined), glimpses

    def _make(self, call: Call, remote: Remote) -> None:
        match call.kind:
            case "clock":
                self.clocks[call.host] = clock.read(remote.shell)
            case "start flips":
                self._start_flips(call.host, remote)
            case "collect flips" if self.armed:
                self._collect_flips(call.host, remote)
            case _:
                super()._make(call, remote)
                # The server's turn comes once its last flip is over.
                if call.host in self.sent and call.host != self.settings.server and not self.problems:
                    self._require_steady_clock(call.host, remote)

    def _start_flips(self, server: str, remote: Remote) -> None:
        own = self.clocks[server] = clock.read(remote.shell)
        self.readings.append(recorder.read(remote.shell)[0])
        self.armed = remote.require(remote.module(self.switch, {**self.request, "alternation": {}}))
        self.unsafe = "The alternation was not seen to end."
        if (rehearsed := reach(remote, self.armed["command"], Phase.READY)).phase is not Phase.READY:
            raise HostError("The rehearsal of switching the change on and off failed.")
        # A server that sends the load itself has but one clock.
        doubt = max((one.doubt + own.doubt for name, one in self.clocks.items() if name != server), default=0)
        begin = time.time() + self._lead_seconds + self.settings.start_delay
        self.schedule = slices.schedule(self.pace, rehearsed.flip_seconds, doubt, self.load_seconds, begin, self.lot)
        text = json.dumps(asdict(replace(self.schedule, start_at=begin + own.ahead)))
        path = f"{self.armed['folder']}/{SCHEDULE}"
        with answering(_CALL_SECONDS):
            remote.shell(f"printf %s {shlex.quote(text)} >{path}~ && mv {path}~ {path}")

    def _collect_flips(self, server: str, remote: Remote) -> None:
        abort = f"echo '{_ABORTED}' >{self.armed['folder']}/{OBJECTION}; " if self.problems else ""
        try:
            reach(remote, abort + self.armed["command"], Phase.ENDED)
            with answering(_PATIENCE_SECONDS):
                ended = remote.require(
                    remote.module(self.switch, {**self.request, "alternation": self.armed["ticket"]})
                )
        except HotpathError as error:
            self.unsafe = str(error)
            raise
        self.counted, self.unsafe = ended["slices"], ""
        if not self.counted:
            self.problems += filter(None, [ended["cause"].replace(_ABORTED, "").strip()])
        elif not self.problems:
            with answering(_LOOK_SECONDS):
                self.readings.append(recorder.read(remote.shell)[0])
            self._require_steady_clock(server, remote)

    def _require_steady_clock(self, host: str, remote: Remote) -> None:
        """A host that is one slice out of step makes a slower step look faster."""
        with answering(_LOOK_SECONDS):
            now = clock.read(remote.shell, readings=2)
        if not now.agrees_with(self.clocks[host]):
            moved = now.ahead - self.clocks[host].ahead
            raise HostError(f"Its clock moved by {moved:+.2f} s against the controller's during the slices.")

    def _timing(self, sender: str, remote: Remote) -> dict[str, Any]:
        shared = {name: getattr(self.schedule, name) for name in ("period", "settle", "seconds")}
        start_at = self.schedule.start_at + self.clocks[sender].ahead
        return {"warmup": 0, "slices": {"start_at": start_at, "count": len(self.schedule.sides), **shared}}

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
