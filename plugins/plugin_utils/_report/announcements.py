"""What tune says while it runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from .._change.model import Interruptions
from .._tune import scheduler
from .._tune.model import SIDES, TOTAL, Judged, Sampled
from .._tune.standing import Standing
from .tables import verdict_figures

# Guesses, which the plan states. Progress goes by the real pace.
_SWITCH_SECONDS = 3
_REBOOT_SECONDS = 90


@dataclass(frozen=True)
class Progress:
    """Of the whole tuning. The total counts once it is certain."""

    done: int
    planned: int
    seconds_left: float
    # For people, on the latest sample.
    line: str
    # Those that no earlier sample of the step had.
    warnings: list[str]


@dataclass(frozen=True)
class _Work:
    canary: str
    step: str
    repeat: Interruptions
    samples_left: int
    # Whether it is done whatever the verdicts still to come.
    is_certain: bool = True


def plan(standing: Standing) -> list[str]:
    work = {(one.canary, one.step): one for one in _work(standing)}
    lines = []
    for name, canary in standing.canaries.items():
        for step in standing.step_names:
            told = _told(standing, work[name, step]) if (name, step) in work else "nothing to change"
            lines.append(f"{name}, {step}: {told}")
        if (name, TOTAL) in work:
            lines.append(f"{name}, total, if two steps or more are kept: {_told(standing, work[name, TOTAL])}")
        if canary.plan.profile_problem:
            lines.append(f"{name} gets no kernel profile. {canary.plan.profile_problem}")
    seconds = sum(_guess(standing, one) for one in work.values() if one.step != TOTAL)
    most = sum(_guess(standing, one) for one in work.values() if one.step == TOTAL)
    total = f", and up to {duration(most)} for the total" if most else ""
    return [
        *lines,
        f"Expected time: about {duration(seconds)}{total}, "
        f"at {_SWITCH_SECONDS} s for a switch and {_REBOOT_SECONDS} s for a reboot.",
        "If this run is killed, a canary may stay switched. The same command resumes, and restore goes back.",
    ]


def progress(standing: Standing, latest: Sampled) -> Progress:
    each, samples = 2 * standing.settings.pairs, standing.canaries[latest.canary].evidence[latest.step].samples
    work = [one for one in _work(standing) if one.is_certain]
    pace = median(later.at - earlier.at for earlier, later in pairwise(samples)) if len(samples) > 2 else None
    seconds = sum(
        pace * one.samples_left if pace and one.step == latest.step else _guess(standing, one) for one in work
    )
    line = (
        f"{latest.canary}, {latest.step}: sample {len(samples)} of {each} ({latest.side}), "
        f"{latest.figures.requests_per_second:,.0f} requests a second"
    )
    # Said at once, so that nobody waits hours for figures that the set-up spoils.
    said = {warning for sample in samples[:-1] for warning in sample.figures.warnings}
    warnings = [warning for warning in latest.figures.warnings if warning not in said]
    return Progress(sum(each - one.samples_left for one in work), each * len(work), round(seconds), line, warnings)


def progress_text(now: Progress) -> str:
    left = f"; about {duration(now.seconds_left)} to go" if now.seconds_left else ""
    return " ".join([f"{now.line}{left}.", *now.warnings])


def verdict(judged: Judged) -> str:
    _, _, gain, interval = verdict_figures(judged.verdict)
    figures = f", {gain} ({interval})" if judged.verdict.gain_percent else ""
    told = f"{judged.verdict.verdict}{figures}. {judged.verdict.reason or ''}"
    return f"{', '.join(judged.canaries)}, {judged.step}: {told}".strip()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _work(standing: Standing) -> Iterator[_Work]:
    each = 2 * standing.settings.pairs
    for name, canary in standing.canaries.items():
        steps = [step for step in canary.plan.steps if step.changes]
        for step in steps:
            yield _Work(name, step.name, step.repeat, each - len(canary.evidence[step.name].samples))
        if len(steps) > 1 and standing.settings.keep != "none":
            repeat = Interruptions.of_all(step.repeat for step in steps)
            is_certain = len(canary.chosen) > 1 or standing.settings.keep == "all"
            yield _Work(name, TOTAL, repeat, each - len(canary.evidence[TOTAL].samples), is_certain)


def _told(standing: Standing, work: _Work) -> str:
    if not work.samples_left:
        return "measured already"
    repeat = work.repeat
    each = ["reboots"] if repeat.reboot else []
    if repeat.restart and not repeat.reboot:
        each.append(f"restarts of {', '.join(repeat.restart)}")
    if repeat.recreate:
        each.append(f"new containers for {', '.join(repeat.recreate)}")
    told = f"up to {_interruptions(standing, work)} {' and as many '.join(each)}" if each else "no restart or reboot"
    return f"{work.samples_left} samples, with {told}"


def _interruptions(standing: Standing, work: _Work) -> int:
    """One for each sample, one to keep the step, and one to go back where the last sample left it switched."""
    _, last_side = scheduler.slot(2 * standing.settings.pairs - 1)
    return work.samples_left + 1 + (last_side == "after")


def _guess(standing: Standing, work: _Work) -> float:
    if not work.samples_left:
        return 0
    canary = standing.canaries[work.canary]
    load = canary.plan.load
    profiles = 0 if canary.plan.profile_problem else len(SIDES) - len(canary.evidence[work.step].profiles)
    loads = (work.samples_left + profiles) * (load["warmup"] + load["runs"] * load["duration"])
    # Without a restart, two samples on one side have a detour between them.
    switches = work.samples_left * (1 if work.repeat else 1.5)
    reboots = _interruptions(standing, work) if work.repeat.reboot else 0
    return float(loads + switches * _SWITCH_SECONDS + reboots * _REBOOT_SECONDS)
