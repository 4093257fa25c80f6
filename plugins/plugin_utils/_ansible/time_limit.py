"""A bound on a remote call. With its default settings, SSH waits for hours where its packets are dropped."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Iterator

from ...module_utils._core.errors import Unreachable


class NoAnswer(BaseException):
    """Not an Exception, because the SSH plugin catches those and tries again."""


@contextlib.contextmanager
def within(seconds: float) -> Iterator[None]:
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


@contextlib.contextmanager
def answering(seconds: float | None) -> Iterator[None]:
    """Where silence is a failure like any other. None sets no limit."""
    try:
        with within(seconds) if seconds else contextlib.nullcontext():
            yield
    except NoAnswer:
        raise Unreachable("The host gave no answer.") from None


def _give_up(*_: object) -> None:
    raise NoAnswer
