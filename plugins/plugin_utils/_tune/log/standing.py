"""Where a tuning stands: its log, folded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from ..._sources.figures import Pair
from ..._sources.traffic import Flips, Period
from . import model
from .model import TOTAL, Alternated, Canary, Configuration, Event, Failed, OwnTasks, Priced, Sampled, Side, Verdict


@dataclass
class Evidence:
    """What is known of one step, or of the total, on one canary."""

    samples: list[Sampled] = field(default_factory=list)
    profiles: dict[Side, dict[str, Any]] = field(default_factory=dict)
    alternation: Alternated | None = None
    # The pairs of the latest look that left the step open.
    looked_at: int = 0
    verdict: Verdict | None = None
    pooled_with: list[str] = field(default_factory=list)
    judged_at: int | None = None
    priced: Priced | None = None

    @property
    def is_alternated(self) -> bool:
        return bool(self.alternation and self.alternation.pairs)

    @property
    def pairs(self) -> list[Pair]:
        if self.alternation and self.alternation.pairs:
            return self.alternation.pairs
        by_slot = {(sample.pair, sample.side): sample.figures for sample in self.samples if sample.parts is None}
        both = [pair for pair, side in by_slot if side == "after" and (pair, "before") in by_slot]
        return [(by_slot[pair, "before"], by_slot[pair, "after"]) for pair in sorted(both)]

    @property
    def judged_pairs(self) -> list[Pair]:
        return self.pairs[: self.judged_at]


@dataclass
class Progress:
    """Of one step, or of the total, under live traffic. All canaries share it."""

    periods: list[Period] = field(default_factory=list)
    # With the switching between the periods, and when the first of them ended.
    seconds: float = 0
    since: float | None = None
    ending: model.Ending = ""
    was_flipped: bool = False
    # The canaries that this run has prepared, with their flips for as long as those last.
    prepared: dict[str, Flips | None] = field(default_factory=dict)


@dataclass
class CanaryStanding:
    # As it was planned, and with each priced step narrowed to its chosen parts.
    planned: Canary
    plan: Canary = field(init=False)
    evidence: defaultdict[str, Evidence] = field(default_factory=lambda: defaultdict(Evidence))
    on: Configuration = ()
    # Steps whose move has begun and has not been seen to end.
    unsure: Configuration = ()
    # The step that the latest move was for, until a sample has used it up.
    moved_for: str | None = None

    def __post_init__(self) -> None:
        self.plan = self.planned

    def in_order(self, names: Iterable[str]) -> Configuration:
        wanted = set(names)
        return tuple(step.name for step in self.plan.steps if step.name in wanted)

    @property
    def chosen(self) -> Configuration:
        return self.in_order(name for name, one in self.evidence.items() if one.verdict and one.verdict.chosen)

    @property
    def wanted(self) -> Configuration:
        """The chosen steps, unless the total has refuted them."""
        total = self.evidence[TOTAL].verdict
        return () if total and total.refutes else self.chosen

    def lacking(self, step: str) -> list[str]:
        """The steps that it needs, and that were not kept."""
        return [base for base in self.plan.step(step).needs if base not in self.chosen]

    @property
    def maybe_on(self) -> Configuration:
        return self.in_order([*self.on, *self.unsure])


@dataclass
class Standing:
    settings: model.Settings
    started: str
    canaries: dict[str, CanaryStanding]
    seed: str
    method: list[str]
    resumed: list[str] = field(default_factory=list)
    finished: str | None = None
    failures: list[Failed] = field(default_factory=list)
    # By step, the seconds of each window so far, with the switching before it.
    timed: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    crossovers: defaultdict[str, Progress] = field(default_factory=lambda: defaultdict(Progress))
    # The canaries that may not be serving, until a period counts their requests or they are switched and checked.
    unwell: set[str] = field(default_factory=set)
    # Whether a canary was restarted since one was last prepared.
    is_cold: bool = False
    # When the latest window of this run ended.
    _latest: float | None = None

    @classmethod
    def of(cls, log: Iterable[Event]) -> Standing:
        first, *rest = log
        if not isinstance(first, model.Planned):
            raise ValueError("the log does not begin with a plan")
        canaries = {name: CanaryStanding(plan) for name, plan in first.canaries.items()}
        standing = cls(first.settings, first.at, canaries, first.seed, first.method)
        for event in rest:
            standing.take(event)
        return standing

    def take(self, event: Event) -> None:
        match event:
            case model.Planned():
                self._resume(event)
            case model.Discarded():
                self.canaries[event.canary].evidence[event.step] = Evidence()
                self.crossovers.pop(event.step, None)
            case model.Moving():
                canary = self.canaries[event.canary]
                canary.unsure = canary.in_order([*canary.unsure, *event.steps])
                self.is_cold |= canary.plan.restarts(canary.unsure)
            case model.Moved():
                canary = self.canaries[event.canary]
                canary.on, canary.unsure, canary.moved_for = event.to, (), event.for_step
                self.unwell.discard(event.canary)
            case model.Sampled():
                self.canaries[event.canary].evidence[event.step].samples.append(event)
                self.canaries[event.canary].moved_for = None
                self._time(event.step, event.at)
            case model.Priced():
                for name in event.canaries:
                    canary = self.canaries[name]
                    canary.evidence[event.step].priced = event
                    canary.plan = canary.plan.narrowed(event.step, event.chosen) if event.chosen else canary.plan
            case model.Alternated():
                canary = self.canaries[event.canary]
                canary.evidence[event.step].alternation, canary.unsure, canary.moved_for = event, (), None
                self._latest = event.at
            case model.Prepared():
                progress = self.crossovers[event.step]
                progress.prepared[event.canary], progress.was_flipped = event.flips, bool(event.flips)
                self._latest, self.is_cold = event.at, False
            case model.Crossed():
                self._cross(event)
            case model.Stilled():
                self.crossovers[event.step].prepared[event.canary], self.canaries[event.canary].unsure = None, ()
            case model.Continued():
                for name in event.canaries:
                    self.canaries[name].evidence[event.step].looked_at = event.pairs
            case model.Profiled():
                self.canaries[event.canary].evidence[event.step].profiles[event.side] = event.profile
                self._time(event.step, event.at)
            case model.Judged():
                for name in event.canaries:
                    evidence = self.canaries[name].evidence[event.step]
                    evidence.verdict, evidence.pooled_with = event.verdict, event.canaries
                    evidence.judged_at = event.pairs
            case model.Failed():
                self.failures.append(event)
                self._invalidate(event)
            case model.Finished():
                self.finished = event.at

    @property
    def step_names(self) -> list[str]:
        return [step.name for step in next(iter(self.canaries.values())).plan.steps]

    @property
    def failure(self) -> str | None:
        told = [
            f"The step {one.step} failed on {one.canary}. {one.cause}" if one.step else one.cause
            for one in self.failures
        ]
        return " ".join(told) or None

    @property
    def harms(self) -> dict[str, str]:
        """By step that was stopped under live traffic, why."""
        return {step: one.periods[-1].harm for step, one in self.crossovers.items() if one.ending == "harm"}

    def kept(self, name: str) -> Configuration:
        """The chosen steps that are known to be in force. A failed step takes those on top of it along."""
        canary, failed = self.canaries[name], {one.step for one in self.failures}
        kept = []
        for step in [] if TOTAL in failed else self.step_names:
            if step in failed or (step in canary.chosen and (step not in canary.on or step in canary.unsure)):
                break
            kept.append(step)
        return canary.in_order(set(kept) & set(canary.wanted))

    def in_hand(self, name: str) -> Configuration:
        """The steps that may be switched, and are not kept."""
        return tuple(step for step in self.canaries[name].maybe_on if step not in self.kept(name))

    def total_of(self, name: str) -> Verdict | None:
        """The gain to announce, if the total has measured all that the canary keeps. Its samples chose none of it."""
        canary = self.canaries[name]
        verdict = canary.evidence[TOTAL].verdict
        return verdict if verdict and verdict.gain_percent and self.kept(name) == canary.chosen else None

    def shared_parts(self) -> dict[str, list[str]]:
        """By each step that every canary keeps, the parts that they all take."""
        shared = {}
        for step in self.step_names:
            first, *others = (canary.plan.step(step).part_names for canary in self.canaries.values())
            common = [part for part in first if all(part in its for its in others)]
            if all(step in self.kept(name) for name in self.canaries) and (common or not first):
                shared[step] = common
        return shared

    def is_decided(self, name: str) -> bool:
        """Whether the decision holds just what this canary keeps."""
        plan, kept = self.canaries[name].plan, self.kept(name)
        return self.shared_parts() == {step: plan.step(step).part_names for step in kept}

    def seconds_for(self, step: str) -> float | None:
        """One of its windows, going by those so far."""
        return fmean(self.timed[step]) if step in self.timed else None

    def since_latest(self, at: float) -> float:
        return 0 if self._latest is None else max(at - self._latest, 0)

    def _invalidate(self, failure: Failed) -> None:
        if failure.canary and failure.step and self.settings.live_seconds:
            # A step that has done harm must not be measured again.
            for canary in self.canaries.values() if failure.step not in self.harms else ():
                canary.evidence[failure.step].verdict = Verdict("invalid", f"On {failure.canary}: {failure.cause}")
        elif failure.canary and failure.step:
            self.canaries[failure.canary].evidence[failure.step].verdict = Verdict("invalid", failure.cause)

    def _cross(self, event: model.Crossed) -> None:
        progress = self.crossovers[event.step]
        progress.periods += event.periods
        progress.seconds += self.since_latest(event.at)
        progress.since, progress.ending, self._latest = progress.since or event.at, event.ending, event.at
        for period in event.periods:
            self.unwell = self.unwell - period.tallies.keys() | period.unwell
        # A void period is repeated with no move before it.
        for canary in self.canaries.values() if any(one.counts for one in event.periods) else ():
            canary.moved_for = None

    def _time(self, step: str, at: float) -> None:
        if self._latest is not None and at >= self._latest:
            self.timed[step].append(at - self._latest)
        self._latest = at

    def _resume(self, planned: model.Planned) -> None:
        self.resumed.append(planned.at)
        self.settings, self.failures, self._latest = planned.settings, [], None
        for progress in self.crossovers.values():
            progress.prepared, self.unwell = {}, set()
        earlier, self.canaries = self.canaries, {name: CanaryStanding(plan) for name, plan in planned.canaries.items()}
        for name, canary in self.canaries.items():
            for step, known in earlier[name].evidence.items():
                canary.evidence[step] = Evidence(_without_half_pairs(known.samples), known.profiles, known.alternation)


def _without_half_pairs(samples: list[Sampled]) -> list[Sampled]:
    """Up to the last point at which no pair was open. Its other half would come late."""
    open_pairs: set[int] = set()
    whole = 0
    for count, sample in enumerate(samples, 1):
        open_pairs ^= {sample.pair} if sample.parts is None else set()
        whole = whole if open_pairs else count
    return samples[:whole]


def left_in_hand(standing: Standing) -> str:
    """A sentence on what is neither kept nor known to be undone; empty if there is nothing."""
    unsure = [
        f"{', '.join(part for step in steps for part in canary.plan.step(step).states or [step])} on {name}"
        for name, canary in standing.canaries.items()
        if (steps := standing.in_hand(name))
    ]
    return f"This may still be switched: {'; '.join(unsure)}." if unsure else ""


def own_steps_left(standing: Standing, hosts: Collection[str]) -> dict[str, OwnTasks]:
    """The user's own steps that are, or may be, applied on one of these hosts."""
    canaries = (canary for name, canary in standing.canaries.items() if name in hosts)
    steps = (canary.plan.step(name) for canary in canaries for name in canary.maybe_on)
    return {step.name: step.own for step in steps if step.own}
