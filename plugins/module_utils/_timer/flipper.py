"""The timer's process for fast alternation: it makes a live change and takes it back, slice by slice.

Nothing can confirm it, so the host always ends as it began. If the process dies, the next one only reverts.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass

from .._core import cpu_time
from .service import PATIENCE_SECONDS, Job, Timer
from .trial import GO, OBJECTION, PROGRAM, SCHEDULE, Schedule, uptime

_REHEARSALS = 3
# As long as a client waits for its first slice.
_LONGEST_WAIT = 600


@dataclass(frozen=True)
class Alternation(Job):
    def timer(self) -> type[Timer]:
        return _Flipper


class _Stopped(Exception):
    pass


class _Flipper(Timer):
    def work(self) -> None:
        if self.state.phase != "armed" or not self.arm() or not self.wait(uptime(self.host) + PATIENCE_SECONDS, GO):
            return
        try:
            # The first load of a kernel module or of a file is slow, and so is not timed.
            seconds = [self._flip(on=turn % 2 == 0) for turn in range(2 * _REHEARSALS)][2:]
            self.note(phase="ready", flip_seconds=sorted(seconds)[-2])
            self._follow(self._await_schedule())
            self.note(phase="finished")
        except _Stopped:
            return

    def _own_cause(self) -> str:
        # The flips stop by themselves in this phase only where they are told to, or give a cause.
        return (
            "The process that switched the change on and off died."
            if self.state.phase == "changed"
            else super()._own_cause()
        )

    def _await_schedule(self) -> Schedule:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (text := self.host.read(f"{self.folder}/{SCHEDULE}")):
            if time.monotonic() > deadline:
                raise _Stopped
            self._sleep_until(time.monotonic() + 0.05)
        return Schedule(**json.loads(text))

    def _follow(self, schedule: Schedule) -> None:
        # To begin at any other time than the clients would credit their slices to the wrong side.
        if (wait := schedule.start_at - time.time()) > _LONGEST_WAIT:
            self.note(cause=f"The first slice was {wait:.0f} seconds away, and the limit is {_LONGEST_WAIT}.")
            raise _Stopped
        # From here on, a stepped wall clock cannot stretch it.
        origin = time.monotonic() + wait
        slices: list[list[str] | None] = []
        for number, side in enumerate(schedule.sides):
            begin = origin + number * schedule.period
            self._sleep_until(begin - schedule.lead)
            self._flip(on=side == "1")
            is_late = time.monotonic() > begin - schedule.margin
            self._sleep_until(begin + schedule.settle)
            before = cpu_time.line(time.monotonic())
            self._sleep_until(begin + schedule.settle + schedule.seconds)
            slices.append(None if is_late else [before, cpu_time.line(time.monotonic())])
        self._sleep_until(origin + len(slices) * schedule.period - schedule.lead)
        self.state.slices = slices

    def _flip(self, on: bool) -> float:
        self._require_wanted()
        began = time.monotonic()
        if on != bool(self.state.begun):
            self.locked(self.change if on else self._rest)
        # An edit by someone else ends it too: the undo has then brought back other rules than the plan had read.
        if self.state.cause or self.state.remarks or self.state.phase == "stuck":
            raise _Stopped
        return time.monotonic() - began

    def _rest(self) -> None:
        if self.undo():
            self.note(phase="resting")

    def _sleep_until(self, moment: float) -> None:
        while (left := moment - time.monotonic()) > 0:
            self._require_wanted()
            time.sleep(min(left, 0.5))

    def _require_wanted(self) -> None:
        if self.has(OBJECTION) or not self.has(PROGRAM):
            raise _Stopped
