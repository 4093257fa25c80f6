"""The results as the terminal and the page show them. Canaries that were judged together appear once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._tune.comparable import hardware_of
from .._tune.judging import crossing
from .._tune.judging.budget import ERROR_RATE
from .._tune.judging.measures import ALL, CPU, OBJECTIVES, THROUGHPUT, Measure
from .._tune.judging.prices import design, disagree
from .._tune.judging.rounds import Rounds
from .._tune.judging.statistics import Change
from .._tune.log.model import SIDES, TOTAL, Gain, Price, Sampled, Step, Verdict
from .._tune.log.standing import CanaryStanding, Standing
from . import controls

STAYS_ON = "stays on"
_SAME_WITHIN_POINTS = 5
STILL_TRACKED = (
    "To spare open connections, the kernel goes on tracking them while it is measured. That gain is left out."
)


class Row:
    """A step or the total, over the canaries of a group."""

    def __init__(self, standing: Standing, names: Sequence[str], name: str) -> None:
        canaries = [standing.canaries[one] for one in names]
        first, evidence = canaries[0], [canary.evidence[name] for canary in canaries]
        shown = map(first.plan.step, first.chosen if name == TOTAL else [name])
        steps = [] if name == TOTAL else [canary.plan.step(name) for canary in canaries]
        self.name, self.measure = name, OBJECTIVES[standing.settings.objective]
        # As it was planned, with all its parts.
        self.step = None if name == TOTAL else first.planned.step(name)
        self.states = {switch: state for step in shown for switch, state in step.states.items()}
        self.accepted = sorted({risk for step in steps for one in step.options.values() for risk in one["accept"]})
        self.changes = list(dict.fromkeys(change for step in steps for change in step.changes))
        self.gives_up = list(dict.fromkeys(loss for step in steps for loss in step.gives_up))
        self.left_out = {what: reason for step in steps for what, reason in step.left_out.items()}
        self.is_own = any(step.own for step in steps)
        self.verdict, self.priced = evidence[0].verdict or Verdict("not judged"), evidence[0].priced
        self.kept, self.replaced_by = name in standing.kept(names[0]), _replacement(standing, names[0], name)
        # Whether an interruption may have left it switched.
        self.is_in_hand = any(name in standing.in_hand(one) for one in names)
        self.samples = [sample for one in evidence for sample in one.samples]
        pooled = (standing.canaries[one].evidence[name] for one in evidence[0].pooled_with)
        self.pairs, self.alternated = [pair for one in pooled for pair in one.judged_pairs], evidence[0].is_alternated
        # Under live traffic, these take the place of samples and pairs.
        self.periods = standing.crossovers[name].periods
        self.rounds = Rounds(self.periods)
        self.profiles = {
            side: [one.profiles[side] for one in evidence if "stacks" in one.profiles.get(side, {})] for side in SIDES
        }

    def figures(self) -> list[str]:
        """Before and after, the gain, and its interval."""
        if (gain := self.verdict.gain_percent) is None:
            return ["-"] * 4
        return [*map(self.measure.shown, self.sides(self.measure)), percent(gain.estimate), interval(gain)]

    @property
    def measures(self) -> Sequence[Measure]:
        return list(filter(self.rounds.shows, ALL)) if self.periods else ALL

    def sides(self, measure: Measure) -> list[float]:
        return self.rounds.sides(measure) if self.periods else measure.of_sides(self.pairs)

    def change(self, measure: Measure) -> Change:
        return self.rounds.change(measure) if self.periods else measure.change(self.pairs)

    def parts(self) -> list[tuple[Price, Step]]:
        """Without changes, since those were planned for all parts together."""
        if not (self.priced and self.step):
            return []
        return [(price, replace(self.step.narrowed([price.part]), changes=[])) for price in self.priced.prices]

    def price_rows(self) -> Iterator[list[str]]:
        """Each part's name, gain, interval and verdict, and what becomes of it."""
        for price, part in self.parts():
            fate = self.fate(self.kept and price.chosen, bool(controls.review(part).protections))
            yield [price.part, percent(price.gain_percent.estimate), interval(price.gain_percent), price.verdict, fate]

    def fate(self, is_taken: bool, weakens: bool) -> str:
        unsure, taken, left = ("may be off", "given up", STAYS_ON) if weakens else ("may be set", "set", "not set")
        return unsure if self.is_in_hand else taken if is_taken else left


class Group:
    def __init__(self, standing: Standing, names: list[str]) -> None:
        self.canaries, self.machine = names, standing.canaries[names[0]].plan.machine
        self.sources = {name: standing.canaries[name].plan.source for name in names}
        self.rows = [Row(standing, names, step) for step in _row_names(standing, names[0])]
        # The total, where it has measured all that is kept.
        self.announced = self.rows[-1] if standing.total_of(names[0]) else None
        self.cpu_caveat = _cpu_caveat(self.announced) if self.announced else ""
        self.notes = list(dict.fromkeys(self._notes(standing)))

    def _notes(self, standing: Standing) -> Iterator[str]:
        for row in self.rows:
            yield from _usual_warnings(row.samples)
            yield from (f"{row.name}: {remark}" for remark in crossing.remarks(row.periods))
            if row.step and row.step.forgets_connections and standing.crossovers[row.name].was_flipped:
                yield f"{row.name}: {STILL_TRACKED}"
        for name in self.canaries:
            yield from _problems(name, standing.canaries[name])
        for row in self.rows:
            yield from (f"{row.name} leaves out {what}, because {why}." for what, why in row.left_out.items())
        kept = [row for row in self.rows if row.kept]
        for row in self.rows:
            yield from _whole_against_sum(row, self.announced if self.announced and kept == [row] else row)
        if self.cpu_caveat:
            yield self.cpu_caveat
        if self.announced and self.announced.verdict.verdict != "faster":
            yield "The fresh samples of the total did not prove the gain. Look again before you roll it out."
        if kept and not standing.is_decided(self.canaries[0]):
            yield (
                f"The canaries differ, so decision.yml does not hold all that {', '.join(self.canaries)} kept. Tune "
                "each kind separately, with its own hotpath_results_dir."
            )


def groups(standing: Standing) -> list[Group]:
    alike = defaultdict(list)
    for name, canary in standing.canaries.items():
        evidence = [canary.evidence[step] for step in _row_names(standing, name)]
        outcomes = [(one.verdict and one.verdict.verdict, one.pooled_with, one.priced) for one in evidence]
        alike[hardware_of(canary.plan.machine), repr(outcomes), standing.kept(name)].append(name)
    return [Group(standing, names) for names in alike.values()]


def with_interval(gain: Gain) -> str:
    return f"{percent(gain.estimate)} ({interval(gain)})"


def interval(gain: Gain) -> str:
    return f"{percent(gain.low)} to {percent(gain.high)}"


def percent(value: float) -> str:
    return f"{round(value, 1) or 0:+.1f}%" if value < 10_000 else "over +10,000%"


def _row_names(standing: Standing, canary: str) -> list[str]:
    total = standing.canaries[canary].evidence[TOTAL]
    return [
        *standing.step_names,
        *([TOTAL] if total.samples or total.verdict or standing.crossovers[TOTAL].periods else []),
    ]


def _problems(name: str, canary: CanaryStanding) -> Iterator[str]:
    if canary.plan.profile_problem:
        yield f"{name} has no kernel profile. {canary.plan.profile_problem}"
    for step, evidence in canary.evidence.items():
        problems = (profile["problem"] for profile in evidence.profiles.values() if "problem" in profile)
        yield from (f"{name}, {step}, has no kernel profile. {problem}" for problem in problems)
        if (tried := evidence.alternation) and tried.problem:
            yield f"{name}, {step}, was measured in samples, since it could not be alternated. {tried.problem}"


def _whole_against_sum(row: Row, together: Row) -> Iterator[str]:
    if not (row.priced and together.verdict.gain_percent):
        return
    whole, summed = row.measure.gain(row.measure.change(together.pairs), 1 - ERROR_RATE), row.priced.summed_percent
    trials = len(design([price.part for price in row.priced.prices])) * len(row.priced.canaries)
    if disagree(whole, summed, len(row.priced.chosen), len(together.pairs), trials):
        yield (
            f"The chosen parts of {row.name} gained {whole.estimate:+.1f}% together, where their prices add up to "
            f"{summed:+.1f}%. A part's price depends on which others are on, so go by the first figure."
        )


def _cpu_caveat(total: Row) -> str:
    """On a server that is short of CPU, the two agree."""
    gain, level = total.verdict.gain_percent, total.verdict.level
    if total.measure is not THROUGHPUT or not (gain and level):
        return ""
    saved = CPU.gain(total.change(CPU), level)
    if gain.low <= 0 or saved.high + _SAME_WITHIN_POINTS >= 100 * gain.low / (100 + gain.low):
        return ""
    return (
        f"The throughput rose by more than the saved CPU time explains, which is {saved.estimate:.1f}% for each "
        "request. So something else limited the server too. If CPU time limits yours, plan by that smaller figure."
    )


def _replacement(standing: Standing, canary: str, name: str) -> str:
    """The later step that was kept in its place."""
    plan, kept = standing.canaries[canary].plan, standing.kept(canary)
    deciders = [plan.deciding(kept)[switch] for switch in plan.step(name).states] if name in kept else []
    return deciders[0] if deciders and name not in deciders else ""


def _usual_warnings(samples: Sequence[Sampled]) -> list[str]:
    """Those of at least half the samples of a side."""
    sides = Counter(sample.side for sample in samples)
    seen = Counter((warning, sample.side) for sample in samples for warning in sample.figures.warnings)
    return [warning for (warning, side), count in seen.items() if 2 * count >= sides[side]]
