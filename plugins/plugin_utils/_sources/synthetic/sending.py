"""Makes the calls of one load, and holds their answers."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._core import cpu_time
from ....module_utils._core.errors import HotpathError
from ....module_utils._measure.load import counters
from ..._ansible.limits import answering
from ..._ansible.remote import Remote
from .. import clock
from ..clock import Clock
from . import recorder
from .calls import Call, LoadSettings

_LONGEST_PROFILE_SECONDS = 300
# Beyond the time limit of every other call. The flips bound each of their own, and must be seen to end.
_MORE_SECONDS = {"install": 1800, "start flips": 400, "collect flips": 400}
# After a failure the counters may still explain it, and what has started must be collected.
_AFTER_A_FAILURE = ("check", "install", "collect counters", "collect flips", "collect load", "collect perf")


@dataclass
class Sending:
    settings: LoadSettings
    calls: list[Call]
    # Without the warm-up.
    load_seconds: int = field(kw_only=True)
    # By sender, what http_benchmark returned.
    sent: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The server's, before and after the load.
    readings: list[counters.Counters] = field(default_factory=list)
    # What kernel_profile returned, or its `problem`.
    profiled: dict[str, Any] | None = None
    problems: list[str] = field(default_factory=list)
    # The server's, while the load ran.
    cpu: list[cpu_time.Reading] = field(default_factory=list)
    clocks: dict[str, Clock] = field(default_factory=dict)
    # The calls that went into the background, with the names of their jobs.
    jobs: dict[Call, str] = field(default_factory=dict)
    # When loads on several hosts begin, by the controller's clock.
    start_at: float | None = None

    def make(self, number: int, remote: Remote) -> None:
        """A failure is noted, not raised: Ansible would take a lost client for a lost server."""
        call = self.calls[number]
        if self.problems and call.kind not in _AFTER_A_FAILURE:
            return
        try:
            with answering(self._patience + _MORE_SECONDS.get(call.kind, 0)):
                self._make(call, remote)
        except HotpathError as error:
            if call.kind in ("start perf", "collect perf"):
                self.profiled = {"problem": str(error)}
            else:
                self.problems.append(f"On {call.host}: {error}")

    def seconds(self, startup_allowed: float) -> float:
        waiting = max(self.settings.arguments["startup_timeout"] - startup_allowed, 0)
        return float(waiting + self._lead_seconds + self.settings.arguments["warmup"] + self.load_seconds)

    def _make(self, call: Call, remote: Remote) -> None:
        match call.kind:
            case "check":
                with remote.looking_only():
                    self.sent[call.host] = self._send(remote)
                # The plan says what would be installed.
                remote.gathered.changed &= remote.check_mode
            case "install":
                self._send(remote, warmup=0, runs=0)
            case "warm up":
                self._send(remote, runs=0)
            case "start counters":
                self.clocks[call.host] = clock.read(remote.shell, readings=2)
                now, log = recorder.start(remote.shell, self.load_seconds, self._patience)
                self.jobs[Call("collect counters", call.host)] = log
                self.readings.append(now)
                self.start_at = time.time() + self._lead_seconds if self._lead_seconds else None
            case "start perf":
                duration = min(self.load_seconds, _LONGEST_PROFILE_SECONDS)
                timing = {"duration": duration, "start_at": self._start_on(call.host, remote)}
                self._start(Call("collect perf", call.host), remote, "kernel_profile", timing)
            case "start load":
                arguments = {**self.settings.arguments, **self._timing(call.host, remote)}
                self._start(Call("collect load", call.host), remote, "http_benchmark", arguments)
            case "load":
                self.sent[call.host] = self._send(remote, **self._timing(call.host, remote))
            case "collect counters" if call in self.jobs:
                now, self.cpu = recorder.stop(remote.shell, self.jobs[call])
                self.readings.append(now)
            case "collect perf" if call in self.jobs:
                self.profiled = self._collect(call, remote)
            case "collect load" if call in self.jobs:
                self.sent[call.host] = self._collect(call, remote)

    def _timing(self, sender: str, remote: Remote) -> dict[str, Any]:
        start_at = self._start_on(sender, remote)
        return {"warmup": 0, "start_at": start_at} if start_at else {}

    def _start_on(self, host: str, remote: Remote) -> float | None:
        """By that host's clock. A lone load on the server needs none."""
        if self.readings and host not in self.clocks:
            self.clocks[host] = clock.read(remote.shell, readings=2)
        return self.start_at and self.start_at + self.clocks[host].ahead

    @property
    def _lead_seconds(self) -> float:
        return self.settings.start_delay * sum(call.kind in ("start perf", "start load") for call in self.calls)

    @property
    def _patience(self) -> int:
        """Twice its length, the whole wait for the service, and five minutes."""
        return int(self.seconds(math.inf) + self.seconds(0) + 300)

    def _send(self, remote: Remote, **changes: object) -> dict[str, Any]:
        return remote.require(remote.module("http_benchmark", {**self.settings.arguments, **changes}))

    def _start(self, collector: Call, remote: Remote, module: str, arguments: dict[str, Any]) -> None:
        self.jobs[collector] = remote.start(module, arguments, self._patience)

    def _collect(self, call: Call, remote: Remote) -> dict[str, Any]:
        return remote.collect(self.jobs[call], self._patience)
