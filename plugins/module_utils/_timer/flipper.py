"""The timer's service for fast alternation: it makes a live change and takes it back, slice by slice.

It never has the phase in which a change can be kept, so the host always ends as it began.
"""

from __future__ import annotations

import json
import os
import time

from .._core import cpu_time
from .machine import PATIENCE_SECONDS
from .messages import Schedule
from .progress import Phase
from .service import Service
from .trial import OBJECTION, SCHEDULE

_REHEARSALS = 3
# As long as a client waits for its first slice.
_LONGEST_WAIT = 600


class _Stopped(Exception):
    """Its text, if it has one, is the cause."""


def _cpu_seconds() -> float:
    """With those of the programs that it has run."""
    return sum(os.times()[:4])


class Flipper(Service):
    ON_GO = Phase.REHEARSING

    def turn(self) -> bool:
        goes_on = super().turn()
        if self._progress.phase is not Phase.REHEARSING:
            return goes_on
        self._alternate()
        return super().turn()

    def _alternate(self) -> None:
        try:
            cpu = _cpu_seconds()
            # The first load of a kernel module or of a file is slow, and so is not timed.
            seconds = [self._flip(on=turn % 2 == 0) for turn in range(2 * _REHEARSALS)][2:]
            cpu = (_cpu_seconds() - cpu) / (2 * _REHEARSALS)
            self._note(Phase.READY, flip_seconds=sorted(seconds)[-2], flip_cpu_seconds=cpu)
            slices = self._serve()
            self._note(Phase.REVERTING, cause="The alternation has ended.", slices=slices)
        except _Stopped as stop:
            if self._trial.is_open and not self._progress.cause:
                self._note(Phase.REVERTING, cause=str(stop) or "The alternation was cut short.")

    def _serve(self) -> list[list[str] | None]:
        return self._follow(self._await_schedule())

    def _await_schedule(self) -> Schedule:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (text := self._trial.read(SCHEDULE)):
            if time.monotonic() > deadline:
                raise _Stopped
            self._sleep_until(time.monotonic() + 0.05)
        return Schedule(**json.loads(text))

    def _follow(self, schedule: Schedule) -> list[list[str] | None]:
        # To begin at any other time than the clients would credit their slices to the wrong side.
        if (wait := schedule.start_at - time.time()) > _LONGEST_WAIT:
            raise _Stopped(f"The first slice was {wait:.0f} seconds away, and the limit is {_LONGEST_WAIT}.")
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
        return slices

    def _flip(self, on: bool) -> float:
        self._require_wanted()
        began = time.monotonic()
        if on != bool(self._progress.begun):
            self._locked(self._perform if on else self._undo)
        # An edit by someone else ends it too: the undo has then brought back other rules than the plan had read.
        if self._progress.cause or self._progress.remarks:
            raise _Stopped
        return time.monotonic() - began

    def _sleep_until(self, moment: float) -> None:
        while (left := moment - time.monotonic()) > 0:
            self._require_wanted()
            time.sleep(min(left, 0.5))

    def _require_wanted(self) -> None:
        if (objection := self._trial.read(OBJECTION)) is not None or not self._trial.is_open:
            raise _Stopped(objection or "")
