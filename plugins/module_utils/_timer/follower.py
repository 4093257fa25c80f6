"""The timer's service under live traffic: it makes a live change only for the spans that the controller has ordered.

Orders never reach far ahead, so a host whose controller is lost soon stays as it began.
"""

from __future__ import annotations

import json
import math
import time

from .flipper import Flipper
from .messages import Orders
from .trial import FLIPS, ORDERS

_LOOK_SECONDS = 0.5


class Follower(Flipper):
    def _serve(self) -> list[list[str] | None]:
        """Until the controller, or the end of the lease, objects."""
        start_at, origin = 0.0, 0.0
        while True:
            self._require_wanted()
            orders = Orders(**json.loads(self._trial.read(ORDERS) or "{}"))
            if orders.start_at != start_at:
                # From here on, a stepped wall clock cannot stretch a span.
                start_at, origin = orders.start_at, time.monotonic() + orders.start_at - time.time()
            now = time.monotonic() - origin
            is_wanted = any(begin <= now < end for begin, end in orders.spans)
            if is_wanted != bool(self._progress.begun):
                self._flip(is_wanted)
                with open(f"{self._trial.folder}/{FLIPS}", "a", encoding="ascii") as log:
                    log.write(f"{json.dumps({'flip': [now, time.monotonic() - origin], 'on': is_wanted})}\n")
            else:
                following = min((edge for span in orders.spans for edge in span if edge > now), default=math.inf)
                time.sleep(min(following - now, _LOOK_SECONDS))
