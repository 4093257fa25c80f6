"""A warm-up and some runs, one after the other."""

from __future__ import annotations

import time
from typing import Any

from .h2load import MAX_SECONDS
from .result import Part, result_of, run_of
from .run import Load, Window
from .session import Session
from .validity import require_work


def warm_up(session: Session, seconds: int, exact: bool) -> None:
    # Not judged: a cold service may well time out.
    session.sender(Window(time.time(), 0, seconds, exact))


def measure(session: Session, seconds: int, runs: int, exact: bool) -> dict[str, Any]:
    load = session.load
    parts: list[Part] = []
    # Logs are read after as many runs as they have room for, so that the runs leave no gaps.
    together = max(MAX_SECONDS // seconds, 1)
    while len(parts) < runs:
        with session.probe.watching():
            unread = [
                session.send(Window(time.time(), _lead(load) if exact else 0, seconds, exact))
                for _ in range(min(together, runs - len(parts)))
            ]
        parts += [one.read() for one in unread]
        session.require_good_answers(parts)
        require_work([part.tally for part in parts], load)
    return result_of([run_of([part.tally], [part.tally], load) for part in parts], parts, load)


def _lead(load: Load) -> float:
    """Until all connections are open, and answers come at the full rate."""
    return 0.1 + load.connections / 1000 + load.habits.answer_seconds
