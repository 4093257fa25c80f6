"""The progress bar."""

from __future__ import annotations

from ..._tune.judging.budget import duration
from .announcements import Progress

_CELLS = 20


def bar(progress: Progress, width: int) -> str:
    filled = _CELLS * progress.done // progress.planned
    cells = "#" * filled + "-" * (_CELLS - filled)
    left = f", up to {duration(progress.seconds_left)} left" if progress.seconds_left else ""
    return f"[{cells}] {progress.done}/{progress.planned}{left}. {progress.line}"[:width]
