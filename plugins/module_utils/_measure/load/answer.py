"""What is kept of one answer to the probe. Its body may be large or secret, and is not."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Iterable

from . import content


@dataclass(frozen=True)
class Reply:
    status: int
    size: int
    as_expected: bool
    facts: frozenset[str]
    # As in Habits.
    closes: bool = False
    hangs_up: bool = False

    @property
    def good(self) -> bool:
        return 200 <= self.status < 300


def scan(chunks: Iterable[bytes], expect: str) -> tuple[int, bool, frozenset[str]]:
    """A body's size, whether it holds the text, and what its beginning says."""
    wanted = expect.encode()
    size, found, tail, head = 0, not wanted, b"", b""
    for chunk in chunks:
        size += len(chunk)
        head += chunk[: content.MAX_BYTES - len(head)]
        if not found:
            tail = tail[-len(wanted) :] + chunk
            found = wanted in tail
    return size, found, content.facts_of(head)


def seconds_left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left
