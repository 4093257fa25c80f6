"""A crossover under live traffic: in each period some canaries have the step, and the others are the control."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Sequence
from typing import cast

from ....module_utils._core.errors import HotpathError
from ..._sources.source import PeriodsWindow, Preparation, Window
from ..._sources.traffic import Pace, Period, Slot, Station, Timetable, Traffic
from ..judging import crossing
from ..judging.crossing import Crossing
from ..judging.guard import Guard
from ..judging.rounds import whole_rounds
from ..log.model import TOTAL, Crossed, Ending, Event, Failed, Prepared, Side, Stilled, measured_steps
from ..log.standing import Progress
from ..planning import live
from ..planning.asked import Asked
from .design import Design, Effort, Move, Observation, shuffled

# Flips are ordered for so long at a time. Between two such windows, the log is written and the leases are renewed.
_WINDOW_SECONDS = 70
_TOTAL_SECONDS = 300


class Prepare(Observation):
    """It also ends the flips."""

    def window(self, asked: Asked, tuning: str) -> Window:
        design = cast(Crossover, self.design)
        # A step that restarts has a warm-up in each period.
        wait = asked.settings.warmup_seconds if design.standing.is_cold and not design.restarts else 0
        if not design.is_flipped:
            return asked.traffic.preparing(None, {}, wait)
        ((switch, step),) = design.canary.plan.deciding(design.added).items()
        request = {**asked.request(design.canary.plan.step(step), switch), "tuning": tuning}
        return asked.traffic.preparing(switch, request, wait, design.progress.prepared.get(design.name))

    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        design = cast(Crossover, self.design)
        try:
            flips = cast(Preparation, window).outcome()
        except HotpathError as error:
            return [Failed(design.name, design.step, str(error))]
        return [
            Stilled(design.name, design.step)
            if design.progress.ending
            else Prepared(design.name, design.step, at, flips)
        ]


class Cross(Observation):
    def window(self, asked: Asked, tuning: str) -> Window:
        return asked.traffic.periods(cast(Crossover, self.design).timetable())

    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        design, done = cast(Crossover, self.design), cast(PeriodsWindow, window)
        crossed = Crossed(design.step, at, done.periods, design.ending_after(done.periods, at))
        return [crossed, Failed(done.failure[0], design.step, done.failure[1])] if done.failure else [crossed]


class Crossover(Design):
    def fits(self) -> bool:
        return bool(self.standing.settings.live_seconds)

    @functools.cached_property
    def is_flipped(self) -> bool:
        return live.is_flipped([one.plan for one in self.standing.canaries.values()], self.sides["before"], self.added)

    @functools.cached_property
    def restarts(self) -> bool:
        return bool(self.repeat) or self.canary.plan.restarts(self.added)

    @property
    def progress(self) -> Progress:
        return self.standing.crossovers[self.step]

    @property
    def pace(self) -> Pace:
        timed = [flips.cost for flips in self.progress.prepared.values() if flips]
        plans = [one.plan for one in self.standing.canaries.values()]
        return live.pace_of(self.standing.settings, plans, self.sides["before"], self.added, timed)

    def effort(self) -> Effort:
        return Effort(due=int(not self.progress.ending or any(self.progress.prepared.values())), turns=1, samples=0)

    def next_action(self) -> Move | Observation | None:
        canaries, prepared = self.standing.canaries, self.progress.prepared
        if self.progress.ending:
            return Prepare(self) if prepared.get(self.name) else None
        # An earlier step goes from all canaries first, since it may be harmful.
        if any(one.on not in self.sides.values() for one in canaries.values()):
            return None
        if self.name not in prepared:
            if self.is_flipped and self.canary.on != self.sides["before"]:
                return Move(self.sides["before"], self.added)
            return Prepare(self, flipped=self.added if self.is_flipped else ())
        if prepared.keys() != canaries.keys():
            return None
        moves = {} if self.is_flipped else {name: side for name in canaries if (side := self._next_side(name))}
        return self._move(moves) if moves else Cross(self)

    def comparison(self, pool: Sequence[Design]) -> Crossing:
        return self._crossing(self.progress.periods, self.progress.seconds, self.progress.ending == "clear")

    def timetable(self) -> Timetable:
        plans = {name: one.plan for name, one in self.standing.canaries.items()}
        stations = {
            name: Station(cast(Traffic, plan.source.traffic), plan.load, self.progress.prepared[name])
            for name, plan in plans.items()
        }
        guard = Guard({name: one.traffic.usual for name, one in stations.items()}, self.progress.periods)
        return Timetable(stations, self._flipped_slots() if self.is_flipped else [self._next_slot], self.pace, guard)

    def ending_after(self, latest: Sequence[Period], at: float) -> Ending:
        periods, seconds = [*self.progress.periods, *latest], self.progress.seconds + self.standing.since_latest(at)
        rounds, limit = len(whole_rounds(periods)), self.standing.settings.live_seconds
        has_grown = rounds > len(whole_rounds(self.progress.periods))
        if any(one.harm for one in latest):
            return "harm"
        # Half a round is of no use, so none is begun that would not end in time.
        is_between_rounds = self.is_flipped or has_grown
        if seconds + is_between_rounds * 2 * seconds / max(len(periods), 1) > limit:
            return "time"
        if self.step == TOTAL:
            return "time" if has_grown and rounds >= self._total_rounds and seconds >= _TOTAL_SECONDS else ""
        is_look = has_grown and rounds in crossing.looks_for(len(self.standing.canaries))
        return "clear" if is_look and self._crossing(periods, seconds, is_early=True).settles() else ""

    def _crossing(self, periods: Sequence[Period], seconds: float, is_early: bool) -> Crossing:
        names, steps = list(self.standing.canaries), measured_steps(one.plan for one in self.standing.canaries.values())
        return Crossing(names, periods, crossing.Time(self.standing.settings, steps, len(names), seconds), is_early)

    @property
    def _total_rounds(self) -> int:
        """To stop by the total's own figures would skew it. A flipped step's many rounds say nothing of slower ones."""
        earlier = (self.standing.crossovers[step] for step in self.added)
        taken = (len(whole_rounds(one.periods)) for one in earlier if one.was_flipped == self.is_flipped)
        return max(crossing.looks_for(len(self.standing.canaries))[0], *taken, 0)

    def _slot(self, number: int, half: int) -> Slot:
        drawn = shuffled(self.standing.canaries, random.Random(f"{self.standing.seed} {self.step} {number}"))
        # With an odd number, the larger share comes first as often as last.
        middle = (len(drawn) + number % 2) // 2
        return Slot(number, half, sorted(drawn[middle:] if half else drawn[:middle]))

    @functools.cached_property
    def _next_slot(self) -> Slot:
        """A void period is repeated as the hosts are, so none is drained while the balancer may lack another."""
        return self._slot(*divmod(sum(one.counts for one in self.progress.periods), 2))

    def _flipped_slots(self) -> list[Slot]:
        periods, round_seconds = self.progress.periods, 2 * self.pace.seconds
        done, first = len(whole_rounds(periods)), periods[-1].round + 1 if periods else 0
        looks = [] if self.step == TOTAL else crossing.looks_for(len(self.standing.canaries))
        seconds = min(_WINDOW_SECONDS, self.standing.settings.live_seconds - self.progress.seconds)
        count = min([max(math.floor(seconds / round_seconds), 1), *(look - done for look in looks if look > done)])
        return [self._slot(number, half) for number in range(first, first + count) for half in (0, 1)]

    def _next_side(self, name: str) -> Side | None:
        """Where the step restarts anything, a host that keeps its side is restarted too, or only it would be warm."""
        canary, is_changed = self.standing.canaries[name], name in self._next_slot.changed
        side: Side = "after" if is_changed else "before"
        if canary.on == self.sides[side] and (canary.moved_for == self.step or not self.restarts):
            return None
        # The user's tasks may restart only where they change something.
        is_detour = canary.on == self.sides[side] and not self.repeat
        return side if not is_detour else "before" if is_changed else "after"

    def _move(self, moves: dict[str, Side]) -> Move | None:
        """A service's age may change its cost, so the hosts are restarted in the same order in both halves of a round.

        The first half's control leads, since nothing watches a step before its first period.
        """
        slot, canaries = self._next_slot, self.standing.canaries
        having = [name for name, one in canaries.items() if one.on == self.sides["after"]]
        # At most one more canary than the period needs has the step, and never all.
        has_room = len(having) < min(len(slot.changed) + 1, len(canaries) - 1)
        detours = [name for name, side in moves.items() if side == "after" and name not in slot.changed]
        leading = detours or moves.keys() - self._slot(slot.round, 0).changed or moves.keys()
        able = [name for name in leading if has_room or name in having or moves[name] == "before"]
        if self.name in able:
            return Move(self.sides[moves[self.name]], self.added, self.repeat, self.step)
        if not able and self.name in having and self.name in moves:
            # It makes room. Where we can, we restart it again in its turn.
            return Move(self.sides["before"], self.added, self.repeat, None if self.repeat else self.step)
        return None
