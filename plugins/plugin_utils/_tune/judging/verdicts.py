"""From the pairs of a step, or of the total, to a verdict. Pure."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._sources.figures import Pair, Surroundings
from ..log.model import TOTAL, Continued, Gain, Judged, Settings, Verdict, Word
from . import unclear
from .budget import EARLY, Budget, Levels
from .harm import A_LITTLE_WORSE, Harms
from .measures import OBJECTIVES, P99, SUCCESS, THROUGHPUT, Measure
from .statistics import Change, percent_of

# A step is given up where even the upper end of this interval would not pass at the last look.
_HOPEFUL = 0.8
# For the report. A tuning that was begun with another method is not resumed.
METHOD = [
    "The order of the samples is drawn by lot. Canaries whose results clearly differ are not pooled.",
    "The gain is the geometric mean of the pairs' ratios, but latencies are those of all requests together. "
    "Its t interval holds at 95% for all steps together, also where a step stopped early.",
    "The samples must also rule out a p99 latency that is 50% worse, and many more failed requests. "
    "Each canary must show the gain by itself.",
    "The total is measured with fresh samples, since those that chose a step overstate its gain. "
    "Where the verdicts decide, nothing is kept if it clearly does not pay.",
]
_REFUTED = "In these fresh samples the kept steps did not pay, so they are undone, and decision.yml holds none."


def word_for(gain: Gain, least: float) -> Word:
    if gain.low > 0 and gain.estimate >= least:
        return "faster"
    if gain.high < 0:
        return "slower"
    return "no worthwhile gain" if gain.high < least else "inconclusive"


def is_chosen(settings: Settings, pays: bool) -> bool:
    return settings.keep == "all" or (settings.keep == "paying" and pays)


class Weighing(ABC):
    """The rules of a verdict, however the changes were estimated."""

    def __init__(self, budget: Budget, harms: Harms, noise: str, last: Levels) -> None:
        self.budget, self._settings, self._noise, self._last = budget, budget.settings, noise, last
        self._measure, self._least = OBJECTIVES[self._settings.objective], self._settings.min_gain_percent
        self._harms, self._change_of = harms, harms.change_of

    def at_levels(self, levels: Levels) -> Verdict:
        change = self._change_of(self._measure)
        gain = self._measure.gain(change, levels.gain)
        word, reason, needed = word_for(gain, self._least), None, None
        if word == "inconclusive":
            needed, advice = unclear.gain_to_show(self.budget, self._measure, change, self._last.gain)
            reason = joined(unclear.ruled_out(gain), self._noise, advice)
        elif word == "faster":
            reason = self._harms.shown(self._measure, levels.overall, self._least)
        if word == "faster" and not reason and (objection := self._objection(levels.guards)):
            word, (needed, reason) = "inconclusive", objection
        chosen, p99 = is_chosen(self._settings, word == "faster" and not reason), self._change_of(P99).at(levels.gain)
        return Verdict(word, reason, chosen, levels.overall, gain, p99, needed, levels.gain)

    def at_total(self) -> Verdict:
        """Its samples have chosen nothing, and their number was set beforehand. So its gain is the one to announce."""
        level, change = Levels.of(steps=1).gain, self._change_of(self._measure)
        gain = self._measure.gain(change, level)
        if self._measure.more_is_better:
            # On average, the exponential of a noisy mean is too high by half of its variance.
            gain = replace(gain, estimate=max(percent_of(change.mean - change.error**2 / 2), gain.low))
        word = word_for(gain, self._least)
        harm = self._harms.shown(self._measure, level, self._least) or self._harm_seen()
        refutes = self._settings.keep == "paying" and bool(harm or word in ("slower", "no worthwhile gain"))
        doubt = joined(unclear.ruled_out(gain), self._noise) if word == "inconclusive" else None
        reason = joined(harm, _REFUTED if refutes else doubt) or None
        return Verdict(word, reason, False, level, gain, self._change_of(P99).at(level), None, level, refutes)

    @abstractmethod
    def _objection(self, confidence: float) -> tuple[int | None, str] | None:
        """To a gain that is clear: the pairs that would settle it, and the reason."""

    @abstractmethod
    def _harm_seen(self) -> str | None:
        """Past a limit, though perhaps not clearly."""


class Look(Weighing):
    """At the pairs that some canaries have measured so far. They have equally many, where the budget has looks."""

    def __init__(self, pairs: Mapping[str, Sequence[Pair]], budget: Budget, seen: Sequence[Surroundings] = ()) -> None:
        """`seen` are surroundings beside those of the pairs."""
        self.pairs, pooled = pairs, [pair for own in pairs.values() for pair in own]
        self._count = len(pooled) // len(pairs)
        noise = unclear.sources_of_noise([*seen, *(one.surroundings for pair in pooled for one in pair)])
        super().__init__(budget, Harms.in_pairs(pooled), noise, budget.levels_at(budget.settings.pairs))

    @property
    def canaries_disagree(self) -> bool:
        """In the gain, or in a harm."""
        return any(
            measure.paired(own).differs_from(measure.paired(others))
            for name, own in self.pairs.items()
            if (others := [pair for other, its in self.pairs.items() if other != name for pair in its])
            for measure in (self._measure, P99, SUCCESS)
        )

    def findings(self, step: str) -> list[Judged | Continued]:
        names = list(self.pairs)
        if step == TOTAL:
            return [Judged(names, step, self.at_total())]
        if self._settles(verdict := self.at_step()):
            return [Judged(names, step, verdict, self._count if self.budget.looks else None)]
        return [Continued(names, step, self._count, self._outlook(verdict))]

    def at_step(self) -> Verdict:
        return self.at_levels(self.budget.levels_at(self._count))

    def _harm_seen(self) -> str | None:
        return next(filter(None, (Harms.in_pairs(own).seen() for own in self.pairs.values())), None)

    def _settles(self, verdict: Verdict) -> bool:
        """Whether this look ends the step."""
        if self._count not in self.budget.looks[:-1]:
            return True
        if verdict.verdict == "inconclusive":
            # Stopping for this can only miss a gain. It never keeps a step.
            hope = self._measure.gain(self._change_of(self._measure), _HOPEFUL).high
            return hope < max(self._least, self._last_margin(self._measure, self._last.gain))
        if verdict.verdict != "faster" or verdict.reason:
            return True
        # Once in 30 times, four pairs fall in step with a job that recurs. That is too often for several steps.
        if self.budget.steps > 1 and self._count == EARLY[0]:
            return False
        # A smaller harm must not be in sight either, if more pairs could make it clear.
        return all(
            -other.gain(self._change_of(other), _HOPEFUL).low
            <= max(allowed, self._last_margin(other, self._last.overall))
            for other, allowed in {P99: A_LITTLE_WORSE, SUCCESS: 0, THROUGHPUT: self._least}.items()
        )

    def _outlook(self, verdict: Verdict) -> str:
        """For a step that goes on. Empty unless its remaining pairs will probably not settle it."""
        if verdict.verdict != "inconclusive" or not verdict.gain_percent:
            return ""
        smallest = self._last_margin(self._measure, self._last.gain)
        is_gain_too_small = smallest > max(verdict.gain_percent.estimate, self._least)
        at_the_end = replace(self._harms, change_of=self._at_the_end)
        if not is_gain_too_small and not at_the_end.not_ruled_out(self._last.guards):
            return ""
        return f"At this noise, {self._settings.pairs} pairs will probably not settle it. {verdict.reason}"

    def _objection(self, confidence: float) -> tuple[int | None, str] | None:
        # Each canary must stand on its own, or the others could carry it.
        budget = replace(self.budget, canaries=1, seconds=(self.budget.seconds or 0) * len(self.pairs))
        for name, own in self.pairs.items():
            harms, where = (Harms.in_pairs(own), f" on {name}") if len(self.pairs) > 1 else (self._harms, "")
            if doubt := harms.not_ruled_out(confidence):
                needed, words = budget.to_settle(doubt.change, doubt.distance, self._last.guards)
                advice = f"To rule that out would take {words}." if doubt.distance > 0 else ""
                return needed, joined(f"The gain is clear, but{where} {doubt.text}.", self._noise, advice)
            if self._measure.gain(change := harms.change_of(self._measure), confidence).low <= 0 and where:
                needed, words = budget.to_settle(change, abs(self._change_of(self._measure).mean), self._last.guards)
                told = f"The canaries gain together, but {name} did not show the gain by itself."
                return needed, joined(told, self._noise, f"To show it there would take {words}.")
        return None

    def _at_the_end(self, measure: Measure) -> Change:
        return self._change_of(measure).with_pairs(self._settings.pairs * len(self.pairs))

    def _last_margin(self, measure: Measure, confidence: float) -> float:
        """As the last look will have it, if the spread holds."""
        gain = measure.gain(self._at_the_end(measure), confidence)
        return gain.estimate - gain.low


def joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))
