"""The progress bar."""

from __future__ import annotations

from .announcements import Progress, duration

_CELLS = 20


def bar(progress: Progress, width: int) -> str:
    filled = _CELLS * progress.done // progress.planned
    cells = "#" * filled + "-" * (_CELLS - filled)
    return f"[{cells}] {progress.done}/{progress.planned}, {duration(progress.seconds_left)} left. {progress.line}"[
        :width
    ]
