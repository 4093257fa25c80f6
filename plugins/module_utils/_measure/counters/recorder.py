"""The program that reads a host's CPU time, its page of metrics and its health URL, at the moments that it is told.

It stays in the lease's folder, so a shell can start it, also after a reboot. A module's start would cost more than all
of its readings.
"""

from __future__ import annotations

import json
import os
import sys
import time
from dataclasses import asdict, dataclass
from typing import Any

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
        counters = Counters(self.metrics)
        for moment, is_check in sorted((at, kind == "checks") for kind in ("readings", "checks") for at in asked[kind]):
            time.sleep(max(origin + moment - time.monotonic(), 0))
            # The controller removes the log to stop it.
            if not os.fstat(sys.stdout.fileno()).st_nlink:
                break
            found = self._check() if is_check else self._read(counters)
            at = round(time.monotonic() - origin, 4)
            # One that has failed is late, and must still count for its period.
            found.update({"at": moment} if is_check else {"at": at, "cpu": cpu_time.line(at)})
            sys.stdout.write(f"{json.dumps(found)}\n")
            sys.stdout.flush()
        return 0

    def _read(self, counters: Counters) -> dict[str, Any]:
        if self.page is None:
            return {}
        names = [START_TIME, *(one.name for one in self.metrics.named.values())]
        try:
            return {"growth": asdict(counters.take(page.samples(Connection(self.page).page(), names)))}
        except HostError as error:
            return {"growth": asdict(Growth(problem=str(error)))}

    def _check(self) -> dict[str, Any]:
        """One failure alone says little."""
        return {"fault": self._fault() and self._fault()} if self.health else {}

    def _fault(self) -> str:
        try:
            status = Connection(self.health).get()[0] if self.health else 200
        except HostError as error:
            return str(error)
        # Where a redirect leads was checked when the tuning began.
        return "" if status < 400 else f"It answered with status {status}."
