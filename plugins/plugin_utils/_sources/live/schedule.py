"""When each host flips and reads, in seconds since the first period began. Looks count from 1. Pure."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ....module_utils._timer.messages import Orders
from ..traffic import Timetable

# So many looks ahead do a host's orders reach.
_REACH = 2.5
_READINGS_IN_A_SCRAPE, _SHORTEST_PAUSE, _LONGEST_PAUSE = 10, 0.2, 1


@dataclass(frozen=True)
class Schedule:
    timetable: Timetable
    # By how much two hosts' clocks may differ.
    doubt: float = 0

    def moment_of(self, look: float) -> float:
        return look * self.timetable.pace.seconds / self.timetable.pace.looks

    def begin_of(self, look: int) -> float:
        """Of the period that the look is into."""
        return (look - 1) // self.timetable.pace.looks * self.timetable.pace.seconds

    def counted(self, look: int) -> tuple[float, float]:
        """It ends a moment before the next flip."""
        return self.begin_of(look) + self._settle, self.moment_of(look) - 0.01

    def so_far(self, look: int) -> tuple[float, float]:
        """With the warm-up, unless the step is flipped in that."""
        return self.counted(look) if self.timetable.pace.gap else (self.begin_of(look), self.moment_of(look))

    def orders(self, host: str, look: int, start_at: float) -> Orders:
        """A step is made only once those who had it have taken it back."""
        seconds, reach = self.timetable.pace.seconds, self.moment_of(look + _REACH)
        spans: list[list[float]] = []
        for number in (number for number, slot in enumerate(self.timetable.slots) if host in slot.changed):
            if spans and spans[-1][1] == number * seconds:
                spans[-1][1] = (number + 1) * seconds
            else:
                spans.append([number * seconds + self._gap, (number + 1) * seconds])
        return Orders(start_at, [[begin, min(end, reach)] for begin, end in spans if begin < reach])

    def for_recorder(self, host: str) -> dict[str, list[float]]:
        pace, station = self.timetable.pace, self.timetable.stations[host]
        looks = range(1, len(self.timetable.slots) * pace.looks + 1)
        stretches = [stretch(look) for look in looks for stretch in (self.counted, self.so_far)]
        readings = {begin + 0.01 for begin, dummy in stretches} | {self.moment_of(look) - pace.lead for look in looks}
        checks = {begin + 0.02 for begin, dummy in stretches} | {self.moment_of(look) - 2 * pace.lead for look in looks}
        if scrape := station.traffic.scrape_seconds:
            readings |= self._every(min(max(scrape / _READINGS_IN_A_SCRAPE, _SHORTEST_PAUSE), _LONGEST_PAUSE))
        if not station.load["errors"]:
            # The health URL is then all that shows a failure.
            checks |= self._every(1)
        return {"readings": _rounded(readings), "checks": _rounded(checks)}

    def _every(self, pause: float) -> set[float]:
        """But for the end of a period, where a slow one would delay the reading."""
        pace = self.timetable.pace
        moments = (number * pause for number in range(math.ceil(len(self.timetable.slots) * pace.seconds / pause)))
        return {at for at in moments if at % pace.seconds < pace.seconds - 2 * pace.lead}

    @property
    def _gap(self) -> float:
        """A clock that is known too badly costs periods, and never makes all hosts have the step."""
        return self.timetable.pace.gap + self.doubt

    @property
    def _settle(self) -> float:
        return self.timetable.pace.settle + (self.doubt if self.timetable.pace.gap else 0)


def _rounded(moments: set[float]) -> list[float]:
    return sorted({round(at, 3) for at in moments})
