"""Remote calls that end badly: one that never returns, and one that the host kills."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Iterator, Mapping
from typing import Any

_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)


class NoAnswer(BaseException):
    """Not an Exception, because the SSH plugin catches those and tries again."""


@contextlib.contextmanager
def within(seconds: float) -> Iterator[None]:
    """With its default settings, SSH waits for hours on a connection whose packets are dropped."""
    began = time.monotonic()
    # The task's own timeout keyword uses the same signal.
    outer_seconds, outer_handler = signal.setitimer(signal.ITIMER_REAL, 0)[0], signal.getsignal(signal.SIGALRM)
    if outer_seconds and outer_seconds <= seconds:
        signal.setitimer(signal.ITIMER_REAL, outer_seconds)
        yield
        return
    signal.signal(signal.SIGALRM, _give_up)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer_handler)
        if outer_seconds:
            signal.setitimer(signal.ITIMER_REAL, max(outer_seconds - (time.monotonic() - began), 0.001))


def _give_up(*_: object) -> None:
    raise NoAnswer


def explained(result: Mapping[str, Any]) -> dict[str, Any]:
    """Of a module that was killed, Ansible says only that it failed."""
    if not result.get("failed") or result.get("rc") not in _KILLED:
        return dict(result)
    message = (
        "The module was killed on the host, most likely because memory ran out; 'journalctl -k' there says so. "
        "100,000 firewall rules need about 300 MB. Free some memory and run this again."
    )
    return {"failed": True, "rc": result["rc"], "msg": message}
