"""What inspect had forecast for each step of a tuning, beside the CPU time that the step really saved."""

from __future__ import annotations

from typing import NamedTuple

from .._forecast.changes import Change, on_top
from .._tune.judging.measures import CPU
from .._tune.log.model import TOTAL, Canary, Step
from .._tune.log.standing import Standing
from .groups import Group, Row, with_interval


class Comparison(NamedTuple):
    step: str
    forecast: str
    measured: str


def comparisons(standing: Standing, group: Group) -> list[Comparison]:
    plan = standing.canaries[group.canaries[0]].plan
    found = []
    kept: list[Step] = []
    for row in group.rows if plan.forecast else []:
        steps = kept if row.name == TOTAL else [plan.step(row.name)]
        earlier = [] if row.name == TOTAL else _changes(plan, kept)
        changes = _changes(plan, steps)
        is_covered = {one.switch for one in changes} == {name for step in steps for name in step.states}
        if changes and is_covered and not any(step.own for step in steps) and (measured := _measured(row)):
            found.append(Comparison(row.name, str(on_top(earlier, changes)), measured))
        kept += steps if row.kept else []
    return found


def _changes(plan: Canary, steps: list[Step]) -> list[Change]:
    # A later step takes the place of an earlier one of its switch.
    deciding = {switch: step for step in steps for switch in step.states}
    changes = plan.forecast.changes if plan.forecast else []
    return [one for one in changes if (step := deciding.get(one.switch)) and one.is_within(step.states, step.options)]


def _measured(row: Row) -> str:
    level = row.verdict.level
    return with_interval(CPU.gain(row.change(CPU), level)) if level and CPU in row.measures else ""
