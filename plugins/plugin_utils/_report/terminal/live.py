"""What tune says under live traffic: whom its plan exposes, and how far a step has come."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from ..._tune.designs.crossover import Crossover
from ..._tune.judging.budget import duration
from ..._tune.judging.rounds import whole_rounds
from ..._tune.log.model import TOTAL, Crossed
from ..._tune.log.standing import Standing
from ..._tune.scheduler import work_of
from .. import controls
from ..groups import STILL_TRACKED


def plan(standing: Standing) -> Iterator[str]:
    plans, limit = [canary.plan for canary in standing.canaries.values()], standing.settings.live_seconds
    traffic = [one.source.traffic for one in plans if one.source.traffic]
    rates = " to ".join(dict.fromkeys(f"{pick(one.usual.rate for one in traffic):,.0f}" for pick in (min, max)))
    yield f"{', '.join(standing.canaries)} stay in service, with {rates} requests a second each. tune sends no load."
    unwatched = "" if "latency" in traffic[0].watched else " Nothing watches the latency: see hotpath_latency_metric."
    yield f"A step is put back at once if it harms any of these: {', '.join(traffic[0].watched)}.{unwatched}"
    designs = {one.design.step: cast(Crossover, one.design) for one in work_of(standing)}
    due = {step: design for step, design in designs.items() if not design.progress.ending}
    span = f"about half of the canaries at a time, for up to {duration(limit)}"
    for step in standing.step_names:
        if step not in due:
            yield f"{step}: {'measured already' if step in designs else 'nothing to change'}"
        else:
            yield f"{step}: {_told(due[step])}"
            losses = dict.fromkeys(loss for one in plans for loss in one.step(step).gives_up)
            off = (
                "whose protection is off" if controls.review(plans[0].step(step)).protections else "that have this step"
            )
            yield f"  Real users will reach hosts {off}: {span}. If the step is kept, it stays on all of them."
            yield from (f"  {loss}" for loss in losses)
            if due[step].is_flipped and plans[0].step(step).forgets_connections:
                yield f"  {STILL_TRACKED}"
    if TOTAL in due:
        yield f"total, to measure afresh what is kept: {_told(due[TOTAL])}"
        yield f"  Real users will again reach hosts with all that is kept: {span}."
    yield f"Expected time: up to {duration(limit * len(due))}. A step stops as soon as its verdict is clear."


def _told(design: Crossover) -> str:
    period = f"periods of {duration(design.pace.seconds)} or more"
    if design.is_flipped:
        return f"{period}. The hosts switch it by themselves, with no restart, and keep their connections."
    repeat = design.repeat
    done = (
        ["is rebooted"] if repeat.reboot else [f"has {', '.join(repeat.restart)} restarted"] if repeat.restart else []
    )
    done += [f"gets new containers for {', '.join(repeat.recreate)}"] if repeat.recreate else []
    which = "every canary, also a control," if design.restarts else "a canary that changes sides"
    return f"{period}. Before each, {which} {' and '.join(done) or 'is switched'}, one at a time."


def progress(standing: Standing, latest: Crossed) -> tuple[str, list[str], float]:
    """A line, the warnings, and the seconds left. It has no figure, which would tempt people to stop at a lucky one."""
    done = standing.crossovers[latest.step]
    steps = dict.fromkeys(one.design.step for one in work_of(standing))
    open_steps = [standing.crossovers[step] for step in steps if not standing.crossovers[step].ending]
    line = f"{latest.step}: round {len(whole_rounds(done.periods))}, after {duration(done.seconds)}"
    hosts: dict[str, dict[str, None]] = {}
    for host, why in (trouble for one in latest.periods for trouble in one.troubles.items()):
        hosts.setdefault(why, {})[host] = None
    void = [f"A period is void because of {', '.join(names)}. {why}" for why, names in hosts.items()]
    left = sum(max(standing.settings.live_seconds - one.seconds, 0) for one in open_steps)
    return line, [one.harm for one in latest.periods if one.harm] or void, left
