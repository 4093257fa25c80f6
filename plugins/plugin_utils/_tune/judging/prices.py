"""What each part of a step is worth, from trials in which all parts vary together, and which parts it keeps. Pure."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from ..log.model import Gain, Judged, Price, Priced, Sampled, Verdict, Word
from . import unclear
from .budget import Budget, Levels
from .harm import Harms
from .measures import OBJECTIVES, Measure
from .statistics import Change
from .verdicts import is_chosen, joined, word_for

# With fewer, a part worth twice the noise would often be missed.
_FEWEST_TRIALS = 16
# The parts that a trial took, and its figure.
Trial = tuple[Collection[str], float]
# Of giving up any worthless part, where the tuning has no other step.
_FLUKES = 0.04
_SHARED_COST = 0.98
_NO_PART_PAYS = "No part was shown to pay off by itself. To measure them as a whole, leave out hotpath_price_each."


def design(parts: Sequence[str]) -> list[tuple[str, ...]]:
    """The parts that each trial takes.

    It is a two-level factorial design. A part's column is a set of bits, and a trial takes the part if its own number
    has an odd count of them. All columns have the top bit, so a cost that two parts share goes into no third one's
    price.
    """
    if len(parts) < 2:
        return []
    trials = max(_FEWEST_TRIALS, 2 << len(parts).bit_length())
    columns = sorted(range(trials // 2, trials), key=int.bit_count, reverse=True)
    return [
        tuple(part for part, column in zip(parts, columns, strict=False) if (trial & column).bit_count() % 2)
        for trial in range(trials)
    ]


class Fit:
    def __init__(self, parts: Sequence[str], trials: Sequence[Sequence[Trial]]) -> None:
        """For each canary, `trials` has all of the design, in any order."""
        levels = [fmean(math.log(value) for dummy, value in own) for own in trials]
        self._rows = [
            (taken, math.log(value) - level) for own, level in zip(trials, levels, strict=True) for taken, value in own
        ]
        self._effects = {part: self._contrast(part) for part in parts}
        self._degrees = len(self._rows) - len(trials) - len(parts)
        # In the square of an effect.
        self._unexplained = 4 * fmean(value**2 for dummy, value in self._rows) - sum(
            effect**2 for effect in self._effects.values()
        )

    def change(self, parts: Sequence[str]) -> Change:
        """What these parts do to the figure, if their effects add up."""
        error = math.sqrt(max(self._unexplained, 0) / self._degrees * len(parts))
        return Change(sum(self._effects[part] for part in parts), error, self._degrees)

    def interaction(self, part: str, other: str) -> Change:
        """How much more the part does while the other is taken, against its average."""
        effect = self._contrast(part, other)
        return Change(effect, math.sqrt(max(self._unexplained - effect**2, 0) / (self._degrees - 1)), self._degrees - 1)

    def _contrast(self, *parts: str) -> float:
        return 2 * fmean((-1) ** sum(part not in taken for part in parts) * value for taken, value in self._rows)


def disagree(whole: Gain, summed: float, parts: int, pairs: int, trials: int) -> bool:
    """The noise of both is judged by the whole's pairs, since a shared cost looks like noise in the trials."""
    reach = whole.high - whole.estimate if summed > whole.estimate else whole.estimate - whole.low
    return abs(summed - whole.estimate) > reach * math.sqrt(1 + 2 * parts * pairs / trials)


class Trials:
    def __init__(self, parts: Sequence[str], by_canary: Mapping[str, Sequence[Sampled]], budget: Budget) -> None:
        self.parts, self.by_canary, self.budget = parts, by_canary, budget
        self._settings, self._levels = self.budget.settings, Levels.of(self.budget.steps)
        self._measure, self._least = OBJECTIVES[self._settings.objective], self._settings.min_gain_percent
        self._trials = list(self.by_canary.values())
        self._noise = unclear.sources_of_noise([trial.figures.surroundings for own in self._trials for trial in own])
        self._fit = self._fitted(self._trials, self._measure)
        self._alone = [self._fitted([own], self._measure) for own in self._trials]

    @property
    def canaries_disagree(self) -> bool:
        return any(
            one.change([part]).differs_from(other.change([part]))
            for one, other in itertools.combinations(self._alone, 2)
            for part in self.parts
        )

    def findings(self, step: str) -> list[Priced | Judged]:
        names, (prices, confidence) = list(self.by_canary), self._prices()
        summed = self._measure.gain(self._fit.change([one.part for one in prices if one.chosen]), 0.5).estimate
        word, reason = self._word_and_reason(prices)
        verdict = Verdict(word, reason, is_chosen(self._settings, not reason))
        return [Priced(names, step, prices, confidence, summed), Judged(names, step, verdict)]

    def _prices(self) -> tuple[list[Price], float]:
        """With the confidence that each interval has at least."""
        prices: dict[str, Price] = {}
        proven, confidence, measure = 0, 0.0, self._measure
        # Holm's method: the dearest first, and each part that proves itself leaves its share of the flukes to the rest.
        for part in sorted(self.parts, key=lambda one: -measure.gain(self._fit.change([one]), 0.5).estimate):
            confidence = 1 - 2 * _FLUKES / self.budget.steps / (len(self.parts) - proven)
            proven += measure.gain(self._fit.change([part]), confidence).low > 0
            change = self._on_top_of(_paying(list(prices.values())), part)
            gain = measure.gain(change, confidence)
            word = word_for(gain, self._least)
            own_gains = (measure.gain(own.change([part]), self._levels.guards) for own in self._alone)
            if word == "faster" and len(self._alone) > 1 and any(own.low <= 0 for own in own_gains):
                word = "inconclusive"
            if word == "faster":
                picked = replace(change, mean=change.corrected_for(change.margin(confidence)))
                gain = replace(gain, estimate=measure.gain(picked, confidence).estimate)
            prices[part] = Price(part, gain, word, word == "faster" or self._settings.keep == "all")
        return [prices[part] for part in self.parts], confidence

    def _word_and_reason(self, prices: Sequence[Price]) -> tuple[Word, str | None]:
        if paying := _paying(prices):
            return next(filter(None, (self._harm(own, paying) for own in self._trials)), ("faster", None))
        if any(price.verdict == "inconclusive" for price in prices):
            return "inconclusive", self._unsettled(prices)
        return "no worthwhile gain", _NO_PART_PAYS

    def _harm(self, trials: Sequence[Sampled], paying: Sequence[str]) -> tuple[Word, str] | None:
        failing = fmean(trial.figures.failed_percent for trial in trials if not trial.parts)
        harms = Harms(lambda measure: self._fitted([trials], measure).change(paying), failing)
        if shown := harms.shown(self._measure, self._levels.overall, self._least):
            return "faster", shown
        if doubt := harms.not_ruled_out(self._levels.guards):
            return "inconclusive", joined(f"The gain is clear, but {doubt.text}.", self._noise)
        # The fit goes by each trial's own p99, and so plays down a stall that few of them have.
        for part in paying:
            sides = ([one.figures for one in trials if (part in (one.parts or ())) == is_on] for is_on in (False, True))
            if seen := Harms.in_pairs(list(zip(*sides, strict=True))).seen():
                return "inconclusive", f"The gain is clear, but {part} may do harm. {seen}"
        return None

    def _unsettled(self, prices: Sequence[Price]) -> str:
        most, trials = max(price.gain_percent.high for price in prices), sum(map(len, self._trials))
        # A price is as precise as the mean of half as many pairs as there are trials.
        as_pairs = Change(0, self._fit.change(self.parts[:1]).error, trials // 2 - 1)
        dummy, advice = unclear.gain_to_show(self.budget, self._measure, as_pairs, self._levels.gain)
        return joined(f"No part gains more than {most:,.1f}%.", self._noise, _NO_PART_PAYS, advice)

    def _fitted(self, by_canary: Sequence[Sequence[Sampled]], measure: Measure) -> Fit:
        return Fit(self.parts, [[(one.parts or [], measure.value(one.figures)) for one in own] for own in by_canary])

    def _on_top_of(self, paying: Sequence[str], part: str) -> Change:
        """What the part adds. That is less than its average where a dearer part removes the same cost."""
        own = self._fit.change([part])
        shared = [
            one
            for one in (self._fit.interaction(part, other) for other in paying)
            if one.mean * own.mean < 0 and abs(one.mean) > max(abs(own.mean) / 2, one.margin(_SHARED_COST))
        ]
        if not shared:
            return own
        most = max(shared, key=lambda one: abs(one.mean))
        return Change(own.mean + most.mean, most.error * math.sqrt(2), most.degrees)


def _paying(prices: Sequence[Price]) -> list[str]:
    return [price.part for price in prices if price.verdict == "faster"]
