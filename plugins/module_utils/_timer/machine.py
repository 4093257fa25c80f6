"""The timer's rules: which phase may follow which, what its service does next, and when a change may be kept. Pure."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from .messages import Connection
from .progress import Phase, Progress

# A change that is kept has no further phase: a module closes its trial, under the lock that the service needs too.
TRANSITIONS: dict[Phase, tuple[Phase, ...]] = {
    Phase.ARMED: (Phase.CHANGING, Phase.REHEARSING, Phase.REVERTING),
    Phase.CHANGING: (Phase.CHANGED, Phase.REVERTING),
    Phase.CHANGED: (Phase.REVERTING,),
    Phase.REHEARSING: (Phase.READY, Phase.REVERTING, Phase.STUCK),
    Phase.READY: (Phase.REVERTING, Phase.STUCK),
    Phase.REVERTING: (Phase.ENDED, Phase.STUCK),
    Phase.STUCK: (Phase.ENDED,),
    Phase.ENDED: (),
}
# For the controller's "go", and for its schedule.
PATIENCE_SECONDS = 60
# For the command that says "go" to end, before its connection may be cut.
HEAD_START_SECONDS = 0.2
_UNCONFIRMED = (
    "The change was not confirmed over a new connection within {} seconds, so the host reverted it. Check that it "
    "lets a new SSH connection in. On a slow host, raise confirm_timeout."
)


class Sight(NamedTuple):
    """What the service sees of the others. Times are as in /proc/uptime."""

    now: float
    go: bool
    objection: str | None
    # Since when it has seen those two as they are.
    since: float


def moved(progress: Progress, phase: Phase, **changes: Any) -> Progress:
    if phase not in (progress.phase, *TRANSITIONS[progress.phase]):
        raise AssertionError(f"{phase} cannot follow {progress.phase}.")
    return replace(progress, phase=phase, **changes)


def decide(progress: Progress, sight: Sight, seconds: int, on_go: Phase) -> Progress | None:
    """The progress whose work the service must do now, or None while it waits. With 0 seconds it waits for ever."""
    may_go = sight.go and sight.now >= sight.since + HEAD_START_SECONDS
    if progress.phase in (Phase.REVERTING, Phase.STUCK):
        return progress
    if progress.phase is Phase.ARMED and sight.go and not progress.is_overdue(sight.since):
        going = moved(progress, on_go, due=sight.since + HEAD_START_SECONDS + seconds if seconds else None)
        if not going.is_overdue(sight.now):
            return going if may_go else None
        cause = "Another run held the lock on the host."
    elif progress.phase in (Phase.ARMED, Phase.CHANGED):
        if not (progress.is_overdue(sight.now) or (may_go and sight.objection is not None)):
            return None
        is_armed = progress.phase is Phase.ARMED
        cause = "The controller did not start the change in time." if is_armed else _UNCONFIRMED.format(seconds)
    # No process asks in the middle of its work, so this is its successor.
    elif progress.phase is Phase.CHANGING:
        cause = "The process that made the change died, perhaps because memory ran out."
    else:
        cause = "The process that switched the change on and off died."
    return moved(progress, Phase.REVERTING, cause=sight.objection or cause)


def against_keeping(progress: Progress, now: float, connection: Connection) -> str | None:
    """Why a confirmation does not count. The service cannot be relied on for the deadline: it may be restarting."""
    if progress.is_overdue(now):
        return "The change was confirmed too late, so the host reverted it. On a slow host, raise confirm_timeout."
    if progress.due is not None and connection not in ("new", "not_ssh"):
        return (
            "No new SSH connection could be verified: SSH_CONNECTION stayed the same, or is not set. Turn off "
            "SSH connection sharing or, if you can reach the console, set confirm_timeout to 0."
        )
    return None
