"""One measurement while its calls are made: it makes each, and holds their answers."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils._core import cpu_time
from ....module_utils._core.errors import HostError, HotpathError
from ....module_utils._measure.load import counters
from ..._ansible.remote import Remote
from ..._ansible.scratch import Scratch
from ..._ansible.time_limit import answering
from . import clock, recorder, slices
from .calls import Call, LoadSettings, Purpose
from .clock import Clock
from .flips import Flips

_LONGEST_PROFILE_SECONDS = 300
_LOOK_SECONDS = 30
# Beyond the time limit of every other call. The flips bound each of their own, and must be seen to end.
_MORE_SECONDS = {"install": 1800, "start flips": 400, "collect flips": 400}
# After a failure the counters may still explain it, and what has started must be collected.
_AFTER_A_FAILURE = ("check", "install", "collect counters", "collect flips", "collect load", "collect perf")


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
    flips: Flips | None = None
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
            if call.kind in ("start perf", "collect perf"):
                self.profile = {"problem": str(error)}
            else:
                self.problems.append(f"On {call.host}: {error}")

    @property
    def seconds(self) -> float:
        """How long its load should take, once the service answers."""
        sent = self.flips.seconds if self.flips else self.settings.seconds
        return float(self._lead_seconds + self.settings.arguments["warmup"] + sent)

    def clock_of(self, host: str) -> Clock:
        return self.clocks.get(host, Clock())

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
            case "clock":
                self.clocks[call.host] = clock.read(remote.shell)
            case "start counters":
                self._start_counters(call.host, remote)
            case "start flips":
                self._start_flips(call.host, remote)
            case "start perf":
                duration = min(self.settings.seconds, _LONGEST_PROFILE_SECONDS)
                timing = {"duration": duration, "start_at": self._start_on(call.host, remote)}
                self._start(Call("collect perf", call.host), remote, "kernel_profile", timing)
            case "start load":
                arguments = {**self.settings.arguments, **self._timing(call.host, remote)}
                self._start(Call("collect load", call.host), remote, "http_benchmark", arguments)
            case "load":
                self.sent[call.host] = self._send(remote, **self._timing(call.host, remote))
                self._check_client(call.host, remote)
            case "collect counters" if call in self.jobs:
                now, self.cpu = recorder.parse_stop(remote.shell(recorder.stop_script(self.jobs[call])))
                self.readings.append(now)
            case "collect flips" if self.flips and self.flips.armed:
                self._collect_flips(call.host, remote)
            case "collect perf" if call in self.jobs:
                self.profile = self._collect(call, remote)
            case "collect load" if call in self.jobs:
                self.sent[call.host] = self._collect(call, remote)
                self._check_client(call.host, remote)

    def _start_counters(self, server: str, remote: Remote) -> None:
        self._know_clock(server, remote)
        now, log = recorder.parse_start(remote.shell(recorder.start_script(self.settings.seconds, self._patience)))
        self.readings.append(now)
        self.jobs[Call("collect counters", server)] = log
        self.start_at = time.time() + self._lead_seconds if self._lead_seconds else None

    def _start_flips(self, server: str, remote: Remote) -> None:
        assert self.flips
        self.clocks[server] = clock.read(remote.shell)
        self.readings.append(recorder.read_counters(remote.shell))
        self.flips.rehearse(remote)
        # A server that sends the load itself has but one clock.
        doubt = max(
            (one.doubt + self.clocks[server].doubt for name, one in self.clocks.items() if name != server), default=0
        )
        begin = time.time() + self._lead_seconds + self.settings.start_delay
        flips = self.flips
        flips.schedule = planned = slices.schedule(
            flips.pace, flips.flip_seconds, doubt, flips.seconds, begin, flips.seed
        )
        flips.start(remote, replace(planned, start_at=begin + self.clocks[server].ahead))

    def _collect_flips(self, server: str, remote: Remote) -> None:
        assert self.flips
        cause = self.flips.collect(remote, abort=bool(self.problems))
        if not self.flips.slices:
            self.problems += [cause] if cause else []
        elif not self.problems:
            with answering(_LOOK_SECONDS):
                self.readings.append(recorder.read_counters(remote.shell))
            self._require_steady_clock(server, remote)

    def _check_client(self, sender: str, remote: Remote) -> None:
        """The server's turn comes once its last flip is over."""
        if self.flips and not self.problems and sender != self.settings.server:
            self._require_steady_clock(sender, remote)

    def _require_steady_clock(self, host: str, remote: Remote) -> None:
        """A host that is one slice out of step makes a slower step look faster."""
        with answering(_LOOK_SECONDS):
            now = clock.read(remote.shell, readings=2)
        if not now.agrees_with(self.clocks[host]):
            moved = now.ahead - self.clocks[host].ahead
            raise HostError(f"Its clock moved by {moved:+.2f} s against the controller's during the slices.")

    def _timing(self, sender: str, remote: Remote) -> dict[str, Any]:
        if self.flips and (planned := self.flips.schedule):
            shared = {name: getattr(planned, name) for name in ("period", "settle", "seconds")}
            start_at = planned.start_at + self.clocks[sender].ahead
            return {"warmup": 0, "slices": {"start_at": start_at, "count": len(planned.sides), **shared}}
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
    def _lead_seconds(self) -> float:
        return self.settings.start_delay * sum(call.kind in ("start perf", "start load") for call in self.calls)

    @property
    def _patience(self) -> int:
        return int(2 * self.seconds + self.settings.arguments["startup_timeout"] + 300)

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


# By server.
UNDER_WAY = Scratch[Measurement]("measurements")


def begin(settings: LoadSettings, purpose: Purpose, flips: Flips | None = None) -> list[dict[str, str | int]]:
    """The items for the task that makes the calls."""
    calls = settings.calls(purpose)
    UNDER_WAY.put(Measurement(settings, calls, flips=flips), settings.server)
    return [{"number": index, "kind": call.kind, "host": call.host} for index, call in enumerate(calls)]
