"""A turn's load: the calls that it takes, and what the log gets of it."""

from __future__ import annotations

import time

from ....module_utils._measure.load.run import InvalidRun
from ..._sources.synthetic import alternation, figures, measurement
from ..._sources.synthetic.flips import Flips
from ..._sources.synthetic.measurement import Measurement
from ..._sources.synthetic.slices import Pace
from ..judging import answers
from ..log.model import SIDES, TOTAL, Alternated, Event, Failed, Profiled, Sampled
from ..log.standing import Standing
from ..planning.asked import Asked
from ..scheduler import Alternate, Load, Profile, Sample, is_priced, lot, next_look


def begin(asked: Asked, standing: Standing, name: str, load: Load, tuning: str) -> list[dict[str, str | int]]:
    if not isinstance(load, Alternate):
        return measurement.begin(asked.load, "sample" if isinstance(load, Sample) else "profile")
    canary, switch, settings = standing.canaries[name], load.comparison.flips or "", asked.load
    step = canary.plan.deciding(load.comparison.configurations["after"])[switch]
    pace = Pace.of(
        (sample.figures for sample in canary.evidence[load.step].samples),
        settings.arguments["connections"] * len(settings.senders),
        canary.plan.load["url"].startswith("https"),
    )
    request = {**asked.steps[step].requests[switch], **canary.plan.step(step).part_options, "tuning": tuning}
    flips = Flips(switch, request, pace, asked.settings.alternate_seconds, lot(standing, name, load.step))
    return measurement.begin(settings, "alternate", flips)


def outcome(standing: Standing, canary: str, load: Load, measured: Measurement, compares: bool) -> list[Event]:
    evidence = standing.canaries[canary].evidence[load.step]
    if isinstance(load, Alternate):
        event = _alternated(canary, load.step, measured)
        has_slices = isinstance(event, Alternated) and event.pairs
        change = compares and has_slices and answers.change_of_content(evidence.samples, alternation.glimpses(measured))
        return [event, Failed(canary, load.step, change)] if change else [event]
    if isinstance(load, Profile):
        return [_profiled(canary, load, measured)]
    earlier = evidence.samples if load.parts is None else evidence.trials
    try:
        sample = Sampled(canary, load.step, load.pair, load.side, _now(), figures.figures_of(measured), load.parts)
        if load.step != TOTAL and (devices := standing.canaries[canary].plan.step(load.step).devices):
            figures.require_crossing(measured, list(devices))
    except InvalidRun as error:
        before = answers.answers_of(earlier, "before") if load.side == "after" else []
        known = "".join(f" Before the step, {one.request} got {answers.told(one)}." for one in before[:3])
        return [Failed(canary, load.step, f"{error}{known}")]
    taken = [*earlier, sample]
    change = compares and (answers.change_in(taken) or _change_of_content(standing, canary, load.step, taken))
    return [sample, Failed(canary, load.step, change)] if change else [sample]


def _change_of_content(standing: Standing, name: str, step: str, taken: list[Sampled]) -> str:
    canary, at_a_look = standing.canaries[name], len(taken) == 2 * next_look(standing, name, step)
    if step != TOTAL:
        is_last = standing.settings.keep == "none" and not is_priced(canary, step)
        return answers.change_of_content(taken, is_last=is_last and at_a_look)
    # The first step was measured against the total's baseline, and the last one on top of all the others.
    ends = zip((canary.chosen[0], canary.chosen[-1]), SIDES, strict=True)
    more = [one for end, side in ends for one in canary.evidence[end].samples if one.side == side]
    return answers.change_of_content([*more, *taken], is_last=at_a_look)


def _profiled(canary: str, load: Profile, measured: Measurement) -> Profiled:
    try:
        figures.figures_of(measured)
    except InvalidRun as error:
        return Profiled(canary, load.step, load.side, {"problem": str(error)})
    return Profiled(canary, load.step, load.side, figures.profile_of(measured) or {})


def _alternated(canary: str, step: str, measured: Measurement) -> Alternated | Failed:
    """The flips themselves may have spoilt the load. If the step did, its samples will show that."""
    if measured.flips and measured.flips.unsafe:
        return Failed(canary, step, measured.flips.unsafe)
    try:
        return Alternated(canary, step, _now(), alternation.pairs_of(measured))
    except InvalidRun as error:
        return Alternated(canary, step, _now(), [], str(error))


def _now() -> float:
    return round(time.time(), 1)
