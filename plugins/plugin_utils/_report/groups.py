"""The results as they are shown: canaries that were judged together appear once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._core.machine import Machine
from .._sources.figures import Pair
from .._tune.comparable import hardware_of
from .._tune.judging.budget import ERROR_RATE
from .._tune.judging.factorial import design, disagree
from .._tune.judging.measures import OBJECTIVES, Measure
from .._tune.log.model import SIDES, TOTAL, Price, Priced, Sampled, Side, Step, Verdict
from .._tune.log.standing import Standing
from . import controls

STAYS_ON = "stays on"


@dataclass(frozen=True)
class Row:
    """A step or the total, over the canaries of a group."""

    name: str
    states: dict[str, str]
    accepted: list[str]
    changes: list[str]
    gives_up: list[str]
    verdict: Verdict
    kept: bool
    # The later step that was kept in its place.
    replaced_by: str
    is_own: bool
    samples: list[Sampled]
    # Of all canaries that were judged together.
    pairs: list[Pair]
    alternated: bool
    profiles: dict[Side, list[dict[str, Any]]]
    priced: Priced | None
    # Whether an interruption may have left it switched.
    is_in_hand: bool
    left_out: dict[str, str]
    # As it was planned, with all its parts. None for the total.
    step: Step | None

    def fate(self, is_taken: bool, weakens: bool) -> str:
        unsure, taken, left = ("may be off", "given up", STAYS_ON) if weakens else ("may be set", "set", "not set")
        return unsure if self.is_in_hand else taken if is_taken else left

    def fate_of(self, price: Price) -> str:
        return self.fate(self.kept and price.chosen, bool(review_of(self.part_at(price)).protections))

    def part_at(self, price: Price) -> Step:
        """Without changes, since those were planned for all parts together."""
        assert self.step
        return replace(self.step.narrowed([price.part]), changes=[])


@dataclass(frozen=True)
class Group:
    canaries: list[str]
    machine: Machine
    loads: dict[str, dict[str, Any]]
    rows: list[Row]
    notes: list[str]
    # The total, where it has measured all that is kept.
    announced: Row | None


def review_of(step: Step) -> controls.Review:
    return controls.review(step.states, step.options, [*step.changes, *step.gives_up])


def groups(standing: Standing) -> list[Group]:
    alike = defaultdict(list)
    for name, canary in standing.canaries.items():
        evidence = [canary.evidence[step] for step in _row_names(standing, name)]
        outcomes = [(one.verdict and one.verdict.verdict, one.pooled_with, one.priced) for one in evidence]
        alike[hardware_of(canary.plan.machine), repr(outcomes), standing.kept(name)].append(name)
    return [_group(standing, names) for names in alike.values()]


def _row_names(standing: Standing, canary: str) -> list[str]:
    total = standing.canaries[canary].evidence[TOTAL]
    return [*standing.step_names, *([TOTAL] if total.samples or total.verdict else [])]


def _group(standing: Standing, names: list[str]) -> Group:
    canaries = {name: standing.canaries[name] for name in names}
    rows = [_row(standing, names, step) for step in _row_names(standing, names[0])]
    notes = [warning for row in rows for warning in _usual_warnings(row.samples)]
    for name, canary in canaries.items():
        notes += [f"{name} has no kernel profile. {canary.plan.profile_problem}"] if canary.plan.profile_problem else []
        notes += [
            f"{name}, {step}, has no kernel profile. {profile['problem']}"
            for step, evidence in canary.evidence.items()
            for profile in evidence.profiles.values()
            if "problem" in profile
        ]
        notes += [
            f"{name}, {step}, was measured in samples, since it could not be alternated. {tried.problem}"
            for step, evidence in canary.evidence.items()
            if (tried := evidence.alternation) and tried.problem
        ]
    notes += [f"{row.name} leaves out {what}, because {why}." for row in rows for what, why in row.left_out.items()]
    kept, measure = [row for row in rows if row.kept], OBJECTIVES[standing.settings.objective]
    announced = rows[-1] if standing.total_of(names[0]) else None
    for row in rows:
        notes += _whole_against_sum(row, announced if announced and kept == [row] else row, measure)
    if announced and announced.verdict.verdict != "faster":
        notes.append("The fresh samples of the total did not prove the gain. Look again before you roll it out.")
    if kept and not standing.is_decided(names[0]):
        notes.append(
            f"The canaries differ, so decision.yml does not hold all that {', '.join(names)} kept. Tune each kind "
            "separately, with its own hotpath_results_dir."
        )
    loads = {name: canary.plan.source.settings for name, canary in canaries.items()}
    return Group(names, canaries[names[0]].plan.machine, loads, rows, list(dict.fromkeys(notes)), announced)


def _row(standing: Standing, names: Sequence[str], name: str) -> Row:
    canaries = [standing.canaries[one] for one in names]
    evidence = [canary.evidence[name] for canary in canaries]
    shown = map(canaries[0].plan.step, canaries[0].chosen if name == TOTAL else [name])
    steps = [] if name == TOTAL else [canary.plan.step(name) for canary in canaries]
    return Row(
        name,
        {switch: state for step in shown for switch, state in step.states.items()},
        sorted({risk for step in steps for options in step.options.values() for risk in options["accept"]}),
        list(dict.fromkeys(change for step in steps for change in step.changes)),
        list(dict.fromkeys(loss for step in steps for loss in step.gives_up)),
        evidence[0].verdict or Verdict("not judged"),
        name in standing.kept(names[0]),
        _replacement(standing, names[0], name),
        any(step.own for step in steps),
        [sample for one in evidence for sample in one.samples],
        [pair for one in evidence[0].pooled_with for pair in standing.canaries[one].evidence[name].judged_pairs],
        evidence[0].is_alternated,
        {side: [one.profiles[side] for one in evidence if "stacks" in one.profiles.get(side, {})] for side in SIDES},
        evidence[0].priced,
        any(name in standing.in_hand(one) for one in names),
        {what: reason for step in steps for what, reason in step.left_out.items()},
        None if name == TOTAL else canaries[0].planned.step(name),
    )


def _whole_against_sum(row: Row, together: Row, measure: Measure) -> list[str]:
    if not (row.priced and together.verdict.gain_percent):
        return []
    whole, summed = measure.gain(measure.change(together.pairs), 1 - ERROR_RATE), row.priced.summed_percent
    trials = len(design([price.part for price in row.priced.prices])) * len(row.priced.canaries)
    if not disagree(whole, summed, len(row.priced.chosen), len(together.pairs), trials):
        return []
    return [
        f"The chosen parts of {row.name} gained {whole.estimate:+.1f}% together, where their prices add up to "
        f"{summed:+.1f}%. A part's price depends on which others are on, so go by the first figure."
    ]


def _replacement(standing: Standing, canary: str, name: str) -> str:
    plan, kept = standing.canaries[canary].plan, standing.kept(canary)
    deciders = [plan.deciding(kept)[switch] for switch in plan.step(name).states] if name in kept else []
    return deciders[0] if deciders and name not in deciders else ""


def _usual_warnings(samples: Sequence[Sampled]) -> list[str]:
    """Those of at least half the samples of a side."""
    sides = Counter(sample.side for sample in samples)
    seen = Counter((warning, sample.side) for sample in samples for warning in sample.figures.warnings)
    return [warning for (warning, side), count in seen.items() if 2 * count >= sides[side]]
