"""One measurement while its calls are made: it makes each, and holds their answers."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._core import cpu_time
from ....module_utils._core.errors import HostError, HotpathError
from ....module_utils._measure.load import counters
from ....module_utils._measure.load.run import InvalidRun
from ..._ansible.remote import Remote
from ..._ansible.time_limit import answering
from ..source import Call
from . import clock, recorder
from .calls import Kind, LoadSettings
from .clock import Clock

_LONGEST_PROFILE_SECONDS = 300
# Beyond the time limit of every other call. The flips bound each of their own, and must be seen to end.
_MORE_SECONDS = {Kind.INSTALL: 1800, Kind.START_FLIPS: 400, Kind.COLLECT_FLIPS: 400}
# After a failure the counters may still explain it, and what has started must be collected.
_AFTER_A_FAILURE = (
    Kind.CHECK,
    Kind.INSTALL,
    Kind.COLLECT_COUNTERS,
    Kind.COLLECT_FLIPS,
    Kind.COLLECT_LOAD,
    Kind.COLLECT_PERF,
)


@dataclass
class Measurement:
    settings: LoadSettings
    calls: list[Call]
    # By sender, what http_benchmark returned.
    sent: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The server's, before and after the load.
    readings: list[counters.Counters] = field(default_factory=list)
    # What kernel_profile returned, or its `problem`.
    profile: dict[str, Any] | None = None
    problems: list[str] = field(default_factory=list)
    # The server's, while the load ran.
    cpu: list[cpu_time.Reading] = field(default_factory=list)
    clocks: dict[str, Clock] = field(default_factory=dict)
    # The calls that went into the background, with the names of their jobs.
    jobs: dict[Call, str] = field(default_factory=dict)
    # When loads on several hosts begin, by the controller's clock.
    start_at: float | None = None

    def make(self, call: Call, remote: Remote) -> None:
        """A failure is noted, not raised: Ansible would take a lost client for a lost server."""
        if self.problems and call.kind not in _AFTER_A_FAILURE:
            return
        try:
            with answering(self._patience + _MORE_SECONDS.get(call.kind, 0)):
                self._make(call, remote)
        except HotpathError as error:
            if call.kind in (Kind.START_PERF, Kind.COLLECT_PERF):
                self.profile = {"problem": str(error)}
            else:
                self.problems.append(f"On {call.host}: {error}")

    @property
    def seconds(self) -> float:
        return float(self._lead_seconds + self.settings.arguments["warmup"] + self._load_seconds)

    @property
    def startup_seconds(self) -> float:
        return float(self.settings.arguments["startup_timeout"])

    @property
    def problem(self) -> str:
        # A full table is the cause of whatever else has failed.
        if len(self.readings) == 2 and counters.usage(*self.readings).conntrack_full:
            return counters.table_full(self.settings.server)
        return " ".join(dict.fromkeys(self.problems))

    def require_answers(self) -> None:
        if self.problem:
            raise InvalidRun(self.problem)

    def clock_of(self, host: str) -> Clock:
        return self.clocks.get(host, Clock())

    def _make(self, call: Call, remote: Remote) -> None:
        match call.kind:
            case Kind.CHECK:
                with remote.looking_only():
                    self.sent[call.host] = self._send(remote)
                # The plan says what would be installed.
                remote.gathered.changed &= remote.check_mode
            case Kind.INSTALL:
                self._send(remote, warmup=0, runs=0)
            case Kind.WARM_UP:
                self._send(remote, runs=0)
            case Kind.START_COUNTERS:
                self._start_counters(call.host, remote)
            case Kind.START_PERF:
                duration = min(self.settings.seconds, _LONGEST_PROFILE_SECONDS)
                timing = {"duration": duration, "start_at": self._start_on(call.host, remote)}
                self._start(Call(Kind.COLLECT_PERF, call.host), remote, "kernel_profile", timing)
            case Kind.START_LOAD:
                arguments = {**self.settings.arguments, **self._timing(call.host, remote)}
                self._start(Call(Kind.COLLECT_LOAD, call.host), remote, "http_benchmark", arguments)
            case Kind.LOAD:
                self.sent[call.host] = self._send(remote, **self._timing(call.host, remote))
            case Kind.COLLECT_COUNTERS if call in self.jobs:
                now, self.cpu = recorder.parse_stop(remote.shell(recorder.stop_script(self.jobs[call])))
                self.readings.append(now)
            case Kind.COLLECT_PERF if call in self.jobs:
                self.profile = self._collect(call, remote)
            case Kind.COLLECT_LOAD if call in self.jobs:
                self.sent[call.host] = self._collect(call, remote)

    def _start_counters(self, server: str, remote: Remote) -> None:
        self._know_clock(server, remote)
        now, log = recorder.parse_start(remote.shell(recorder.start_script(self.settings.seconds, self._patience)))
        self.readings.append(now)
        self.jobs[Call(Kind.COLLECT_COUNTERS, server)] = log
        self.start_at = time.time() + self._lead_seconds if self._lead_seconds else None

    def _timing(self, sender: str, remote: Remote) -> dict[str, Any]:
        start_at = self._start_on(sender, remote)
        return {"warmup": 0, "start_at": start_at} if start_at else {}

    def _start_on(self, host: str, remote: Remote) -> Any:
        if self.readings:
            self._know_clock(host, remote)
        return self.start_at and self.start_at + self.clocks[host].ahead

    def _know_clock(self, host: str, remote: Remote) -> None:
        if host not in self.clocks:
            self.clocks[host] = clock.read(remote.shell, readings=2)

    @property
    def _load_seconds(self) -> int:
        return self.settings.seconds

    @property
    def _lead_seconds(self) -> float:
        return self.settings.start_delay * sum(call.kind in (Kind.START_PERF, Kind.START_LOAD) for call in self.calls)

    @property
    def _patience(self) -> int:
        return int(2 * self.seconds + self.startup_seconds + 300)

    def _send(self, remote: Remote, **changes: object) -> dict[str, Any]:
        return remote.require(remote.module("http_benchmark", {**self.settings.arguments, **changes}))

    def _start(self, collector: Call, remote: Remote, module: str, arguments: dict[str, Any]) -> None:
        started = remote.module(module, arguments, background_seconds=self._patience)
        self.jobs[collector] = remote.require({**started, "changed": False})["ansible_job_id"]

    def _collect(self, call: Call, remote: Remote) -> dict[str, Any]:
        job, deadline = {"jid": self.jobs[call]}, time.monotonic() + self._patience
        while not (answer := remote.action("async_status", job)).get("finished") and not answer.get("failed"):
            if time.monotonic() > deadline:
                raise HostError("The call did not finish.")
            time.sleep(1)
        remote.action("async_status", {**job, "mode": "cleanup"})
        return remote.require(answer)
