"""The program that reads a host's CPU time, its page of metrics and its health URL, at the moments that it is told.

It stays in the lease's folder, so a shell can start it, also after a reboot. A module's start would cost more than all
of its readings.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from dataclasses import asdict, dataclass
from typing import Any, Iterator

from ..._core import cpu_time
from ..._core.errors import HostError
from . import page
from .fetching import Address, Connection
from .growth import START_TIME, Counters, Growth, Metrics


@dataclass(frozen=True)
class Recorder:
    # None where Prometheus is asked.
    page: Address | None
    metrics: Metrics
    health: Address | None

    def __call__(self) -> int:
        """Its argument has the start, and in seconds since then the `readings` and the health `checks`."""
        asked = json.loads(sys.argv[1])
        origin = time.monotonic() + asked["start_at"] - time.time()
        # A slow health URL must not delay a reading.
        threading.Thread(target=self._check, args=(origin, asked["checks"])).start()
        counters = Counters(self.metrics)
        for dummy in _awaited(origin, asked["readings"]):
            found, at = self._read(counters), round(time.monotonic() - origin, 4)
            _note({**found, "at": at, "cpu": cpu_time.line(at)})
        return 0

    def _read(self, counters: Counters) -> dict[str, Any]:
        if self.page is None:
            return {}
        names = [START_TIME, *(one.name for one in self.metrics.named.values())]
        try:
            return {"growth": asdict(counters.take(page.samples(Connection(self.page).page(), names)))}
        except HostError as error:
            return {"growth": asdict(Growth(problem=str(error)))}

    def _check(self, origin: float, moments: list[float]) -> None:
        for moment in _awaited(origin, moments if self.health else []):
            # Slow checks must not pile up.
            if time.monotonic() < origin + moment + 1:
                # One failure alone says little. One that has failed is late, and must still count for its period.
                _note({"fault": self._fault() and self._fault(), "at": moment})

    def _fault(self) -> str:
        try:
            status = Connection(self.health).get()[0] if self.health else 200
        except HostError as error:
            return str(error)
        # Where a redirect leads was checked when the tuning began.
        return "" if status < 400 else f"It answered with status {status}."


def _awaited(origin: float, moments: list[float]) -> Iterator[float]:
    for moment in moments:
        time.sleep(max(origin + moment - time.monotonic(), 0))
        # The controller removes the log to stop us.
        if not os.fstat(sys.stdout.fileno()).st_nlink:
            return
        yield moment


def _note(found: dict[str, Any]) -> None:
    """With one write, so that the lines of two threads do not mix."""
    os.write(sys.stdout.fileno(), f"{json.dumps(found)}\n".encode())
