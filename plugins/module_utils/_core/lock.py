"""One change at a time on a host."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from typing import Iterator

from .errors import HostError, Refusal

PATH = "/run/hotpath.lock"
PATIENCE_SECONDS = 10.0


@contextlib.contextmanager
def exclusive(path: str = PATH, patience: float = PATIENCE_SECONDS) -> Iterator[None]:
    """Hold the lock. The kernel frees it when its holder dies, so it is never stale."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise HostError(f"Could not open the lock {path}: {error.strerror}.") from error
    try:
        deadline = time.monotonic() + patience
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() >= deadline:
                raise Refusal(f"Another run is changing this host (it holds {path}). Run this again when it has ended.")
            time.sleep(0.1)
        yield
    finally:
        os.close(descriptor)
