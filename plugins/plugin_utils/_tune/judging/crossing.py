"""From the periods of a crossover to a verdict. Pure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from ..._input.declared import MAX_LIVE_SECONDS
from ..._sources.traffic import Period, Tally
from ..log.model import TOTAL, Judged, Verdict
from . import unclear
from .budget import ERROR_RATE, Budget, Levels, duration
from .harm import MUCH_WORSE, Harms
from .measures import CPU, P99, THROUGHPUT
from .rounds import Rounds
from .statistics import Change
from .verdicts import Weighing, is_chosen, joined

# After so many rounds, a step may stop early. Half of the error rate is shared among these looks.
_LOOKS = (3, 6, 9, 12, 15, 21, 30, 45, 69, 99)
# A round compares one host fewer than it has. With fewer comparisons, the lot could fall in step with a recurring job.
_FOR_A_LOOK, _FOR_A_VERDICT = 8, 4
METHOD = [
    "The canaries stayed in service. In each round, a lot gave half of them the step for one period, and the others "
    "for the next.",
    "The figure is CPU time for each request that succeeded. Each host is compared with itself, and what all hosts "
    "had in common is taken out.",
    "A busier host takes less CPU time for each request, so the figure is corrected to equal load. The interval "
    "includes the doubt in that. It holds at 95% for all steps together, also where a step stopped early.",
    "CPU time saved is not capacity gained. A service may hit another limit first, and with SMT or turbo, the second "
    "half of a CPU's time yields less than the first.",
    "The total is measured with fresh periods, since those that chose a step overstate its gain. "
    "Where the verdicts decide, nothing is kept if it clearly does not pay.",
]


def looks_for(canaries: int) -> list[int]:
    return [rounds for rounds in _LOOKS if rounds * (canaries - 1) >= _FOR_A_LOOK]


def fewest_rounds(canaries: int) -> int:
    return max(math.ceil(_FOR_A_VERDICT / (canaries - 1)), 2)


class Time(Budget):
    """Its `seconds` are those that the step has had."""

    def to_settle(self, change: Change, distance: float, confidence: float) -> tuple[int | None, str]:
        had, spent = change.degrees + 1, max(self.seconds or 0, 1)
        if needed := change.warily().pairs_needed(distance, confidence, int(had * MAX_LIVE_SECONDS / spent)):
            seconds = max(60 * math.ceil(spent * needed / had / 60), self.settings.live_seconds + 60)
            return None, f"hotpath_live_seconds={seconds}, which is {duration(seconds)}, or more canaries"
        return None, f"more than the limit of {duration(MAX_LIVE_SECONDS)}, or more canaries"


class Crossing(Weighing):
    # They are each other's control.
    canaries_disagree = False

    def __init__(self, names: list[str], periods: Sequence[Period], budget: Budget, is_early: bool) -> None:
        self._names, self._periods, self._rounds = names, periods, Rounds(periods)
        figures = [one for row in self._rounds.figures for one in row]
        controls = [tally for one in periods if one.counts for tally in self._side(one, changed=False)]
        harms = Harms(self._rounds.change, 100 * fmean([one.failing for one in controls] or [0]))
        noise = unclear.sources_of_noise([one.surroundings for one in figures]) if figures else ""
        super().__init__(budget, harms, noise, Levels.of(budget.steps, 1 / 2))
        self._levels = Levels.of(budget.steps, 1 / 2 / len(_LOOKS)) if is_early else self._last

    def findings(self, step: str) -> list[Judged]:
        return [Judged(self._names, step, self._verdict(step == TOTAL))]

    def settles(self) -> bool:
        """Whether this early look ends the step."""
        return self._verdict(is_total=False).verdict != "inconclusive"

    def _verdict(self, is_total: bool) -> Verdict:
        if harm := next((one.harm for one in self._periods if one.harm), ""):
            return Verdict("harmful", f"{harm} So it was stopped at once.", refutes=is_total)
        if (done := len(self._rounds.whole)) < (fewest := fewest_rounds(len(self._names))):
            seconds = 60 * math.ceil((self.budget.seconds or 0) * 2 * fewest / max(done, 1) / 60)
            told = f"A verdict needs {fewest} whole rounds, and there was time for {done}."
            reason = joined(told, self._void, f"Try hotpath_live_seconds={seconds}.")
            return Verdict("inconclusive", reason, not is_total and is_chosen(self._settings, pays=False))
        verdict = self.at_total() if is_total else self.at_levels(self._levels)
        if not self._rounds.shows(P99):
            verdict = replace(verdict, p99_change_percent=None)
        # Such a harm may come with no gain, or be too small to show in one period.
        if excess := self._harms.past_limit(self._levels.gain):
            return replace(verdict, verdict="harmful", reason=excess, chosen=False, refutes=is_total)
        return verdict

    def _objection(self, confidence: float) -> tuple[int | None, str] | None:
        if doubt := self._harms.not_ruled_out(confidence):
            dummy, words = self.budget.to_settle(doubt.change, doubt.distance, self._last.guards)
            advice = f"To rule that out would take {words}." if doubt.distance > 0 else ""
            return None, joined(f"The gain is clear, but {doubt.text}.", self._noise, advice)
        if hidden := self._hidden():
            return None, f"The gain is clear, but {hidden}."
        common = CPU.gain(self._change_of(CPU), confidence).estimate
        for host, change in self._rounds.own_changes().items():
            own = CPU.gain(change, 1 - ERROR_RATE / len(self._names))
            if own.high < common and own.low <= 0 and own.estimate < common / 2:
                return None, f"The canaries gain together, but {host} does not. Find out how it differs."
        return None

    def _harm_seen(self) -> str | None:
        return self._harms.seen() or ((hidden := self._hidden()) and f"In these periods, {hidden}.")

    def _hidden(self) -> str | None:
        """What single periods would not show: a rare stall, or a crash that makes its period void."""
        with_it, without = (
            Tally.total([each for one in self._periods if one.counts for each in self._side(one, side)])
            for side in (True, False)
        )
        if with_it.percentile_ms(99) > without.percentile_ms(99) * (1 + MUCH_WORSE / 100):
            tails = f"{with_it.percentile_ms(99):,.1f} ms with it, and {without.percentile_ms(99):,.1f} ms without"
            return f"the p99 latency of all requests was {tails}"
        void = [set(one.troubles) & set(one.changed) == set(one.troubles) for one in self._periods if one.troubles]
        if sum(void) >= 3 + 3 * (len(void) - sum(void)):
            return f"{sum(void)} periods were void because of hosts that had the step. {self._void.rstrip('.')}"
        return None

    @property
    def _void(self) -> str:
        troubles = [trouble for one in self._periods for trouble in one.troubles.items()]
        return "The latest void period was because of {}. {}".format(*troubles[-1]) if troubles else ""

    def _side(self, period: Period, changed: bool) -> list[Tally]:
        return [tally for host, tally in period.tallies.items() if (host in period.changed) == changed]


def remarks(periods: Sequence[Period]) -> list[str]:
    """For the report, each as what follows the step's name."""
    rounds, void = Rounds(periods), [one for one in periods if one.troubles and not one.harm]
    told = []
    if (
        rounds.degrees > 0
        and abs((shift := rounds.change(THROUGHPUT).at(0.95)).estimate) >= 1
        and shift.low * shift.high > 0
    ):
        told.append(f"The balancer sent hosts with it {shift.estimate:+.1f}% requests. The gain is that at equal load.")
    if void:
        host, cause = next(iter(void[-1].troubles.items()))
        told.append(f"{len(void)} of {len(periods)} periods were void, the latest because of {host}. {cause}")
    return told
