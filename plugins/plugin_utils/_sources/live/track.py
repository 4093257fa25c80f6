"""One host's readings during some periods, and the figures of any stretch of them. Pure."""

from __future__ import annotations

import bisect
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ....module_utils._core import cpu_time
from ....module_utils._core.errors import HostError
from ....module_utils._measure.counters.growth import Growth
from ..._codec import decode
from ..traffic import LATE, Tally

# A moment, and what was counted since the one before.
Mark = tuple[float, Growth]
_SECONDS = ("user", "idle", "stolen", "kernel", "in_groups", "user_in_groups")


@dataclass
class Track:
    """Times are seconds since the first period began."""

    cpu: list[cpu_time.Reading] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    # When we sent a request ourselves.
    polls: list[float] = field(default_factory=list)
    faults: list[tuple[float, str]] = field(default_factory=list)
    # When each began and ended, and whether it made the change.
    flips: list[tuple[float, float, bool]] = field(default_factory=list)
    # Of the recorder's log.
    lines: int = 0

    def take(self, recorded: Sequence[str], flips: Sequence[str]) -> None:
        """The log's new lines, and all flips. The last line of either may be half written."""
        for number, line in enumerate(recorded, 1):
            try:
                self._take(json.loads(line))
            except ValueError:
                # Any other is a message of Python's. The readings that it has cost make their periods void.
                if number == len(recorded):
                    break
            self.lines += 1
        self.flips = [(*one["flip"], one["on"]) for one in (json.loads(line) for line in flips if line.endswith("}"))]

    def _take(self, found: dict[str, object]) -> None:
        at = decode(float, found["at"])
        if "cpu" in found:
            self.cpu.append(cpu_time.parse(str(found["cpu"])))
        if "growth" in found:
            self.marks.append((at, decode(Growth, found["growth"])))
        if "growth" in found or "fault" in found:
            self.polls.append(at)
        if found.get("fault"):
            self.faults.append((at, str(found["fault"])))

    def ailment(self, begin: float, end: float) -> str:
        return next((fault for at, fault in self.faults if begin <= at <= end), "")

    def require_side(self, is_changed: bool, begin: float, end: float) -> None:
        before = [is_on for dummy, done, is_on in self.flips if done <= begin]
        if any(done > begin and began < end for began, done, dummy in self.flips) or any(before[-1:]) != is_changed:
            raise HostError(LATE)

    def tally(self, begin: float, end: float) -> Tally:
        last = self.cpu[-1].at if self.cpu else begin
        marks = [mark for mark in self.marks if begin <= mark[0] <= min(end, last)]
        if problem := next((growth.problem for dummy, growth in marks if growth.problem), ""):
            raise HostError(problem)
        if not marks or (seconds := marks[-1][0] - marks[0][0]) < (end - begin) / 4 or marks[0][0] < self.cpu[0].at:
            raise HostError("Its counters are stale: too few readings came in time.")
        since, until = marks[0][0], marks[-1][0]
        counts = Growth.total(growth for dummy, growth in marks[1:])
        ours = sum(since < at <= until for at in self.polls)
        use = cpu_time.between(self._cpu_at(since), self._cpu_at(until))
        used = (round(cpus, 5) for cpus in (use.user, use.kernel, use.stolen))
        return Tally(round(seconds, 4), replace(counts, requests=max(counts.requests - ours, 0)), *used)

    def _cpu_at(self, moment: float) -> cpu_time.Reading:
        """Prometheus scrapes between two of our readings."""
        place = bisect.bisect_left(self.cpu, moment, key=lambda one: one.at)
        before, after = self.cpu[max(place - 1, 0)], self.cpu[place]
        share = (after.at - moment) / (after.at - before.at) if place else 0
        seconds = {name: (1 - share) * getattr(after, name) + share * getattr(before, name) for name in _SECONDS}
        return replace(after, at=moment, **seconds)
