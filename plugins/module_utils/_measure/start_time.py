"""Lets calls on several hosts begin at the same time."""

from __future__ import annotations

import time

from .._core.errors import Refusal

MAX_WAIT = 600


def wait_until(start_at: float | None, early: float = 0) -> None:
    """A time that has passed is no error: the caller is told when each call really ran."""
    wait = (start_at or 0) - time.time()
    if wait > MAX_WAIT:
        raise Refusal(
            f"start_at is {wait:.0f} seconds away, and the limit is {MAX_WAIT}. Synchronize the hosts' clocks."
        )
    time.sleep(max(wait - early, 0))
