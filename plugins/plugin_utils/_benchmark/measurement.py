"""One measurement while its calls are made: it makes each, and holds their answers."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.errors import HostError, HotpathError
from ...module_utils._measure.load import counters
from .._remote import Remote
from .._scratch import Scratch
from .calls import Call, LoadSettings, Purpose

_LONGEST_PROFILE_SECONDS = 300
_SEPARATOR = "=="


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
    # The calls that went into the background, with the names of their jobs.
    jobs: dict[Call, str] = field(default_factory=dict)

    def make(self, call: Call, remote: Remote) -> None:
        """A failure is noted, not raised: Ansible would take a lost client for a lost server."""
        # After a failure the counters may still explain it, and what has started must be collected.
        if self.problems and call.kind in ("warm up", "start perf", "start load", "load"):
            return
        try:
            self._make(call, remote)
        except HotpathError as error:
            if call.kind in ("start perf", "collect perf"):
                self.profile = {"problem": str(error)}
            else:
                self.problems.append(f"On {call.host}: {error}")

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
            case "counters":
                self.readings.append(_read_counters(remote))
            case "start perf":
                timing = {"duration": min(self.settings.seconds, _LONGEST_PROFILE_SECONDS), "start_at": self._start_at}
                self._start(Call("collect perf", call.host), remote, "kernel_profile", timing)
            case "start load":
                arguments = {**self.settings.arguments, "warmup": 0, "start_at": self._start_at}
                self._start(Call("collect load", call.host), remote, "http_benchmark", arguments)
            case "load":
                apart = {"warmup": 0, "start_at": self._start_at} if self.readings else {}
                self.sent[call.host] = self._send(remote, **apart)
            case "collect perf" if call in self.jobs:
                self.profile = self._collect(call, remote)
            case "collect load" if call in self.jobs:
                self.sent[call.host] = self._collect(call, remote)

    @property
    def _lead_seconds(self) -> float:
        return self.settings.start_delay * sum(call.kind in ("start perf", "start load") for call in self.calls)

    @property
    def _start_at(self) -> float | None:
        """By the server's clock."""
        return self.readings[0].clock + self._lead_seconds if self._lead_seconds else None

    @property
    def _patience(self) -> int:
        return int(self._lead_seconds + self.settings.seconds + self.settings.arguments["startup_timeout"] + 120)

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


def begin(settings: LoadSettings, purpose: Purpose) -> list[dict[str, str | int]]:
    """The items for the task that makes the calls."""
    calls = settings.calls(purpose)
    UNDER_WAY.put(Measurement(settings, calls), settings.server)
    return [{"number": index, "kind": call.kind, "host": call.host} for index, call in enumerate(calls)]


def _read_counters(remote: Remote) -> counters.Counters:
    """Through the shell, since a module would add its own start-up to the server's CPU time."""
    commands = ["date +%s.%N", "getconf CLK_TCK", *(f"cat {path} 2>/dev/null" for path in counters.FILES)]
    printed = remote.shell("".join(f"{command}; echo {_SEPARATOR}; " for command in commands))
    clock, ticks, *texts, _ = (part.strip() for part in printed.split(_SEPARATOR))
    return counters.parse(float(clock), int(ticks), texts)
