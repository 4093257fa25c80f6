"""Some periods on all canaries at once. The controller looks at each host in turn, and renews its orders."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import time
from dataclasses import asdict, dataclass, field, replace

from ....module_utils._core.errors import HostError, HotpathError, Unreachable
from ....module_utils._core.lease import LAPSED, LOST, RECORDER_LOG, RECORDER_SCRIPT
from ....module_utils._measure.counters.growth import Metrics
from ....module_utils._timer import trial
from ....module_utils._timer.progress import decode
from ..._ansible.limits import answering
from ..._ansible.remote import Remote
from .. import clock
from ..traffic import UNREACHED, Period, Slot, Timetable
from .prometheus import Prometheus
from .schedule import Schedule
from .track import Track

_CALL_SECONDS = 20
# After a call has failed, so that a short outage does not void several periods in a row.
_PAUSE_SECONDS = 10
_FLIPS, _ENDED, _LAPSED = "== flips", "== ended", "== lapsed"


class _Stopped(HostError):
    """The host no longer takes part."""


@dataclass
class Periods:
    timetable: Timetable
    prometheus: Prometheus | None
    periods: list[Period] = field(default_factory=list)
    # The host and the cause, where the tuning cannot go on.
    failure: tuple[str, str] | None = None
    _tracks: dict[str, Track] = field(default_factory=dict)
    _clocks: dict[str, clock.Clock] = field(default_factory=dict)
    _prometheus_ahead: float = 0
    # By the controller's clock.
    _opened_at: float = 0
    _start_at: float = 0
    # By host, why a call has failed. Any ends the window.
    _problems: dict[str, str] = field(default_factory=dict)
    _is_cut: bool = False
    _parent: int = 0
    # The hosts that were started, and not told to stop.
    _running: set[str] = field(default_factory=set)

    @property
    def calls(self) -> list[tuple[str, str]]:
        looks = len(self.timetable.slots) * self.timetable.pace.looks
        return [(kind, host) for kind in ("clock", "start", *["look"] * looks, "stop") for host in self._hosts]

    def seconds(self, startup_allowed: float) -> float:
        return len(self.timetable.slots) * self.timetable.pace.seconds

    def make(self, number: int, remote: Remote) -> None:
        (kind, host), look = self.calls[number], number // len(self._hosts) - 1
        self._parent = self._parent or os.getppid()
        # Ansible's worker outlives a run that was killed, and would go on ordering flips.
        if self._is_cut or os.getppid() != self._parent:
            # Whatever call comes next for a host ends its flips.
            self._stop(host, remote)
            if self._problems and not self.failure and number == len(self.calls) - 1:
                time.sleep(_PAUSE_SECONDS)
            return
        try:
            if kind == "clock":
                self._read_clock(host, remote)
            elif kind == "start":
                self._start(host, remote)
            elif kind == "look":
                self._look(host, look, remote)
        except Unreachable as error:
            self._problems[host] = f"{UNREACHED} {error}"
            self._running.discard(host)
        except HotpathError as error:
            self._problems[host] = str(error)
            self.failure = (host, str(error)) if isinstance(error, _Stopped) else None
        if self._problems or (kind == "look" and host == self._hosts[-1]):
            self._judge(look)

    @property
    def _hosts(self) -> list[str]:
        return list(self.timetable.stations)

    @property
    def _schedule(self) -> Schedule:
        return Schedule(self.timetable, 2 * max((one.doubt for one in self._clocks.values()), default=0))

    def _read_clock(self, host: str, remote: Remote) -> None:
        self._opened_at = self._opened_at or time.time()
        with answering(_CALL_SECONDS):
            self._clocks[host] = clock.read(remote.shell, readings=2)
        if self.prometheus and host == self._hosts[-1]:
            self._prometheus_ahead = self.prometheus.clock().ahead
        # To start the hosts takes fewer calls than this has.
        self._start_at = 2 * time.time() - self._opened_at + 1

    def _start(self, host: str, remote: Remote) -> None:
        self._tracks[host] = Track()
        self._running.add(host)
        asked = {"start_at": self._start_on(host), **self._schedule.for_recorder(host)}
        # Ansible's terminal hangs up as soon as this command ends.
        recorder = f"sh {RECORDER_SCRIPT} {shlex.quote(json.dumps(asked))}"
        detached = f"trap '' HUP; setsid {recorder} </dev/null >>{RECORDER_LOG} 2>&1 &"
        flips = self.timetable.stations[host].flips
        emptied = f": >{flips.folder}/{trial.FLIPS}; " if flips else ""
        self._shell(
            host, remote, f"{emptied}{self._ordering(host, 0)}rm -f {RECORDER_LOG}; : >{RECORDER_LOG}; {{ {detached} }}"
        )

    def _look(self, host: str, look: int, remote: Remote) -> None:
        time.sleep(max(self._start_at + self._schedule.moment_of(look) - time.time(), 0))
        station, track = self.timetable.stations[host], self._tracks[host]
        flips = (
            f'while read -r line; do echo "$line"; done <{station.flips.folder}/{trial.FLIPS}' if station.flips else ":"
        )
        script = f"{self._ordering(host, look)}tail -n +{track.lines + 1} {RECORDER_LOG}; echo {_FLIPS}; {flips}"
        recorded, dummy, flipped = self._shell(host, remote, script).rpartition(_FLIPS)
        track.take(recorded.splitlines(), flipped.splitlines())
        if self.prometheus:
            start_at = self._start_at + self._prometheus_ahead
            # No earlier, since we may have restarted the service just before the period.
            since = start_at + self._schedule.begin_of(look)
            marks = self.prometheus.marks(Metrics.of(station.load), since, station.traffic.scrape_seconds)
            track.marks = [(at - start_at, growth) for at, growth in marks]

    def _stop(self, host: str, remote: Remote) -> None:
        """The recorder ends when its log is gone. A host that does not hear this soon runs out of orders."""
        if host in self._running:
            flips = self.timetable.stations[host].flips
            with contextlib.suppress(HotpathError), answering(_CALL_SECONDS):
                remote.shell(f"rm -f {RECORDER_LOG}" + (f" {flips.folder}/{trial.ORDERS}" if flips else ""))
        self._running.discard(host)

    def _ordering(self, host: str, look: int) -> str:
        if not (flips := self.timetable.stations[host].flips):
            return ""
        orders = json.dumps(asdict(self._schedule.orders(host, look, self._start_on(host))))
        path = f"{flips.folder}/{trial.ORDERS}"
        return f"printf %s {shlex.quote(orders)} >{path}~ && mv {path}~ {path}; "

    def _start_on(self, host: str) -> float:
        return self._start_at + self._clocks[host].ahead

    def _shell(self, host: str, remote: Remote, script: str) -> str:
        if flips := self.timetable.stations[host].flips:
            ended = f"echo {_ENDED}; cat {flips.ended} 2>/dev/null; true"
            script = f"if test -e {flips.folder}/{trial.PROGRAM}; then {script}; else {ended}; fi"
        with answering(_CALL_SECONDS):
            printed = remote.shell(
                f"if test -e {RECORDER_SCRIPT} && test ! -e {LAPSED}; then {script}; else echo {_LAPSED}; fi"
            )
        if printed.startswith(_LAPSED):
            raise _Stopped(LOST)
        if printed.startswith(_ENDED):
            progress = decode(printed.removeprefix(_ENDED).strip())
            told = [progress.cause, *progress.remarks] if progress else ["It may have rebooted."]
            raise _Stopped(" ".join(["The host has stopped switching the step on and off.", *told]))
        return printed

    def _judge(self, look: int) -> None:
        """Once every host has been looked at, or a call has failed."""
        watch, slot = self.timetable.watch, self.timetable.slots[len(self.periods)]
        if self._problems:
            self.periods.append(watch.take(Period(**vars(slot), troubles=self._problems)))
        elif not look % self.timetable.pace.looks:
            self.periods.append(watch.take(self._period(slot, *self._schedule.counted(look))))
        elif harm := watch.glance(so_far := self._period(slot, *self._schedule.so_far(look))):
            self.periods.append(replace(so_far, harm=harm))
        self.failure = self.failure or watch.stuck
        self._is_cut = bool(self._problems or self.failure or any(one.harm for one in self.periods))

    def _period(self, slot: Slot, begin: float, end: float) -> Period:
        period = Period(**vars(slot))
        for host, track in self._tracks.items():
            if ailment := track.ailment(begin, end):
                period.ailments[host] = ailment
            try:
                if self.timetable.stations[host].flips:
                    track.require_side(host in slot.changed, begin, end)
                period.tallies[host] = track.tally(begin, end)
            except HotpathError as error:
                period.troubles[host] = str(error)
        return period
