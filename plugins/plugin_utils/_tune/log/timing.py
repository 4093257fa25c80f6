"""How long windows take, with the switching before each, going by those of the tuning so far."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean


@dataclass
class Timing:
    # By step, the seconds of each window.
    _taken: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    # When the latest sample of this run ended, and how many profiles have followed it. They carry no time.
    _since: float | None = None
    _untimed: int = 0

    def restart(self, at: float | None = None) -> None:
        self._since, self._untimed = at, 0

    def note_untimed(self) -> None:
        self._untimed += 1

    def note(self, step: str, at: float) -> None:
        if self._since is not None and at >= self._since:
            self._taken[step] += [(at - self._since) / (1 + self._untimed)] * (1 + self._untimed)
        self.restart(at)

    @property
    def seconds(self) -> dict[str, float]:
        """For one window, by step."""
        return {step: fmean(taken) for step, taken in self._taken.items()}


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
