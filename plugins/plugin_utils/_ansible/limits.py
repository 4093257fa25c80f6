"""How long a remote call may wait for a host that has gone silent."""

from __future__ import annotations

import contextlib
import math
import signal
import time
from collections.abc import Callable, Iterator
from types import FrameType

from ...module_utils._core.errors import Unreachable

SILENT_SECONDS = 75
_ASKING_SECONDS = 15


class NoAnswer(BaseException):
    """Not an Exception, because the SSH plugin catches those and tries again."""


@contextlib.contextmanager
def within(seconds: float) -> Iterator[None]:
    """Bounds a remote call. With its default settings, SSH waits for hours where its packets are dropped."""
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


def is_limited() -> bool:
    return signal.getsignal(signal.SIGALRM) is _give_up


@contextlib.contextmanager
def while_alive(answers: Callable[[], bool]) -> Iterator[None]:
    """For a call that may take any time. The host is asked now and then whether it still lives."""
    heard_at = time.monotonic()
    outer_seconds, outer_handler = signal.setitimer(signal.ITIMER_REAL, 0)[0], signal.getsignal(signal.SIGALRM)
    outer_end = heard_at + (outer_seconds or math.inf)

    def wake_in(seconds: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, max(min(seconds, outer_end - time.monotonic()), 0.001))

    def ask(number: int, frame: FrameType | None) -> None:
        nonlocal heard_at
        if time.monotonic() >= outer_end and callable(outer_handler):
            outer_handler(number, frame)
        with within(heard_at + SILENT_SECONDS - time.monotonic()):
            if answers():
                heard_at = time.monotonic()
        if time.monotonic() + _ASKING_SECONDS >= heard_at + SILENT_SECONDS:
            raise NoAnswer
        wake_in(_ASKING_SECONDS)

    signal.signal(signal.SIGALRM, ask)
    try:
        wake_in(_ASKING_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer_handler)
        if outer_seconds and time.monotonic() < outer_end:
            wake_in(outer_seconds)


def _give_up(*_: object) -> None:
    raise NoAnswer
