"""What the timer's service tells everyone else. machine.py says how one phase leads to the next."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from enum import Enum


class Phase(str, Enum):
    # Nothing is touched before the controller says "go".
    ARMED = "armed"
    CHANGING = "changing"
    # The only one in which a change can be kept.
    CHANGED = "changed"
    # An alternation has these two instead. It times its flips, and is then ready to follow a schedule.
    REHEARSING = "rehearsing"
    READY = "ready"
    REVERTING = "reverting"
    # The revert has failed, and is tried again.
    STUCK = "stuck"
    ENDED = "ended"

    @property
    def has_outcome(self) -> bool:
        """Whether the revert has worked or failed, so that there is nothing more to wait for."""
        return self in (Phase.STUCK, Phase.ENDED)


@dataclass(frozen=True)
class Progress:
    token: str
    phase: Phase
    # The operations that a revert must undo.
    begun: int = 0
    # As in /proc/uptime. The first is when the service stops waiting for the controller; None for never.
    due: float | None = None
    changed_at: float | None = None
    # Why the change is reverted, why that fails, and what others changed meanwhile.
    cause: str = ""
    fault: str = ""
    remarks: list[str] = field(default_factory=list)
    # Whether anything was touched at all.
    went: bool = False
    # Of an alternation: how long a flip takes, and for each slice the CPU's counters, or None if its flip was late.
    flip_seconds: float = 0
    flip_cpu_seconds: float = 0
    slices: list[list[str] | None] = field(default_factory=list)

    def is_overdue(self, now: float) -> bool:
        return self.due is not None and now >= self.due


def decode(text: str | None) -> Progress | None:
    stored = json.loads(text or "null")
    return Progress(**{**stored, "phase": Phase(stored["phase"])}) if stored else None
