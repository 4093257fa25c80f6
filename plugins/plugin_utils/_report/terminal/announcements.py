"""What tune says: its plan, its progress and findings, and at the end its table of verdicts."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from ..._tune.judge import take_due_verdicts
from ..._tune.judging.budget import duration
from ..._tune.judging.measures import OBJECTIVES, THROUGHPUT
from ..._tune.log.model import SIDES, TOTAL, Alternated, Continued, Crossed, Event, Judged, Priced, Sampled, Verdict
from ..._tune.log.standing import Standing
from ..._tune.scheduler import Work, seconds_left, work_of
from ..foreseen import comparisons
from ..groups import groups, with_interval
from . import live
from .layout import aligned

_BAR_CELLS = 20
_IF_KILLED = "If this run is killed, each host undoes its changes within five minutes. The same command resumes."


@dataclass(frozen=True)
class Progress:
    """Of the whole tuning, if every step takes all its pairs."""

    done: int
    planned: int
    # Zero until a load has been timed.
    seconds_left: float
    # For people, on the latest sample.
    line: str
    # Those that no earlier sample of the step had.
    warnings: list[str]

    def as_answer(self) -> dict[str, str]:
        """On a terminal, the callback shows the bar and the remarks in place of the text."""
        left = duration(self.seconds_left) if self.seconds_left else ""
        sentence = self.line + (left and f"; up to about {left} to go")
        cells = ("#" * (_BAR_CELLS * self.done // self.planned)).ljust(_BAR_CELLS, "-")
        return {
            "text": " ".join([f"{sentence}.", *self.warnings]),
            "bar": f"[{cells}] {self.done}/{self.planned}{left and f', up to {left} left'}. {self.line}",
            "remarks": "\n".join(self.warnings),
        }


def plan(standing: Standing) -> list[str]:
    # Only its verdict shows that a step of a resumed tuning has stopped early.
    standing = deepcopy(standing)
    take_due_verdicts(standing)
    if standing.settings.live_seconds:
        return [*live.plan(standing), _IF_KILLED]
    work = {(one.design.name, one.design.step): one for one in work_of(standing)}
    lines = []
    for name, canary in standing.canaries.items():
        for step in standing.step_names:
            own = work.get((name, step))
            told = [_told(own), *own.effort.remarks] if own else ["nothing to change"]
            lines += [f"{name}, {step}: {line}" for line in told]
        if (name, TOTAL) in work:
            lines.append(f"{name}, total, to measure afresh what is kept: {_told(work[name, TOTAL])}")
        if canary.plan.profile_problem:
            lines.append(f"{name} gets no kernel profile. {canary.plan.profile_problem}")
    losses = (f"{step} gives up: {loss}" for step in standing.step_names for loss in _losses(standing, step))
    lines += dict.fromkeys(losses)
    seconds, load = seconds_left(standing, [*work.values()]), sum(one.seconds for one in work.values())
    return [
        *lines,
        f"Expected time: up to about {duration(seconds)}, going by the samples so far."
        if seconds is not None
        else f"Expected time: up to {duration(load)} of load, plus the time to switch before each sample. "
        "tune estimates the whole once it has timed a sample.",
        _IF_KILLED,
    ]


def _losses(standing: Standing, step: str) -> list[str]:
    return [loss for canary in standing.canaries.values() for loss in canary.plan.step(step).gives_up]


def progress(standing: Standing, latest: Sampled | Alternated | Crossed) -> Progress:
    if isinstance(latest, Crossed):
        line, warnings, left = live.progress(standing, latest)
        spent = round(sum(one.seconds for one in standing.crossovers.values()))
        return Progress(spent, max(spent + round(left), 1), left, line, warnings)
    evidence = standing.canaries[latest.canary].evidence[latest.step]
    samples, work = evidence.samples, list(work_of(standing))
    place = f"{latest.canary}, {latest.step}"
    if isinstance(latest, Alternated):
        line = f"{place}: {'could not alternate, so it takes samples' if latest.problem else 'alternated'}"
        warnings = [latest.problem] if latest.problem else []
    else:
        own = next(one for one in work if (one.design.name, one.design.step) == (latest.canary, latest.step))
        side = latest.side if latest.parts is None else f"switched: {', '.join(latest.parts) or 'nothing'}"
        count = f"sample {len(samples)} of {own.effort.samples} ({side})"
        line = f"{place}: {count}, {_shown(standing, latest)}"
        # Said at once, so that nobody waits hours for figures that the set-up spoils.
        said = {warning for sample in samples[:-1] for warning in _warnings(standing, sample)}
        warnings = [warning for warning in _warnings(standing, latest) if warning not in said]
    done, planned = sum(one.planned - one.left for one in work), sum(one.planned for one in work)
    return Progress(done, planned, round(seconds_left(standing, work) or 0), line, warnings)


def _shown(standing: Standing, sample: Sampled) -> str:
    figures, measure = sample.figures, OBJECTIVES[standing.settings.objective]
    objective = "" if measure is THROUGHPUT else f", {measure.shown(measure.read(figures))} {measure.unit}"
    kernel = figures.server_cpu.kernel_percent
    return f"{figures.requests_per_second:,.0f} requests a second{objective}, {kernel:.0f}% in the kernel"


def _warnings(standing: Standing, sample: Sampled) -> list[str]:
    least, kernel = standing.settings.min_gain_percent, sample.figures.server_cpu.kernel_percent
    # If all of the kernel's time went, the rest would still have to be done.
    is_futile = (
        sample.side == "before" and standing.settings.objective != "latency" and kernel < least / (1 + least / 100)
    )
    futile = (
        f"No switch can pay: the server spends too little of its time in the kernel for a gain of {least:g}% "
        "(hotpath_min_gain_percent). You may stop this run with Ctrl-C."
    )
    # A step of the user's own may save time anywhere.
    has_own = any(step.own for step in standing.canaries[sample.canary].plan.steps)
    return [*sample.figures.warnings, *[futile] * (is_futile and not has_own)]


def findings(events: Sequence[Event]) -> list[str]:
    """What the end of a round has found: the prices, then the verdicts, then the outlooks."""
    prices = [
        (one, f"{one.step}, {price.part}: {price.verdict}, {with_interval(price.gain_percent)}.")
        for one in events
        if isinstance(one, Priced)
        for price in one.prices
    ]
    verdicts = [(one, f"{one.step}: {_verdict(one.verdict)}") for one in events if isinstance(one, Judged)]
    outlooks = [(one, f"{one.step}: {one.outlook}") for one in events if isinstance(one, Continued) and one.outlook]
    return [f"{', '.join(one.canaries)}, {text}" for one, text in prices + verdicts + outlooks]


def _verdict(verdict: Verdict) -> str:
    figures = f", {with_interval(verdict.gain_percent)}" if verdict.gain_percent else ""
    return f"{verdict.verdict}{figures}. {verdict.reason or ''}".strip()


def _told(work: Work) -> str:
    design, repeat = work.design, work.design.repeat
    if not work.left:
        return "measured already"
    each = ["reboots"] if repeat.reboot else []
    if repeat.restart and not repeat.reboot:
        each.append(f"restarts of {', '.join(repeat.restart)}")
    if repeat.recreate:
        each.append(f"new containers for {', '.join(repeat.recreate)}")
    told = f"up to {work.interruptions} {' and as many '.join(each)}" if each else "no restart or reboot"
    if any(step.own for step in design.canary.plan.steps if design.step in (step.name, TOTAL)):
        told = f"your own tasks before each, and {told}" if each else "your own tasks before each"
    fewest = min(max(work.effort.due, 1), work.left)
    return work.effort.outline or f"{' to '.join(map(str, dict.fromkeys((fewest, work.left))))} samples, with {told}"


def verdict_table(standing: Standing) -> list[str]:
    measure, notes = OBJECTIVES[standing.settings.objective], []
    rows = [["canaries", "step", *(f"{side} {measure.unit}" for side in SIDES), "gain", "interval", "verdict", "kept"]]
    for group in groups(standing):
        names = ", ".join(group.canaries)
        for row in group.rows:
            kept = "" if row.name == TOTAL else "replaced" if row.replaced_by else "yes" if row.kept else "no"
            rows.append([names, row.name, *row.figures(), row.verdict.verdict, kept])
            rows += [["", f"  {part}", "", "", *rest] for part, *rest in row.price_rows()]
            notes += [f"{names}, {row.name}: {row.verdict.reason}"] if row.verdict.reason else []
        notes += [
            f"{names}, {step}: inspect had forecast a saving of {forecast} of the CPU time, and it was {measured}. "
            "Go by the measurement."
            for step, forecast, measured in comparisons(standing, group)
        ]
        if group.announced and standing.settings.keep == "paying":
            notes.append("Go by the total. A step's own gain can be too high, since the same samples chose it.")
        notes += group.notes
    return [*aligned(rows), *dict.fromkeys(notes)]
