"""Which verdicts are due, and for which canaries together, whatever their design. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from . import scheduler
from .comparable import likeness_of
from .designs.design import Design
from .log.model import TOTAL, Continued, Judged, Priced, Verdict
from .log.standing import Standing

Finding = Judged | Continued | Priced


def take_due_verdicts(standing: Standing) -> list[Finding]:
    """Takes into the standing all that need no further window, and returns them."""
    taken = []
    while verdicts := due_verdicts(standing):
        for verdict in verdicts:
            standing.take(verdict)
        taken += verdicts
    return taken


def due_verdicts(standing: Standing) -> list[Finding]:
    """Those of the current step, once every canary has what its next look needs."""
    step = scheduler.current_step(standing)
    if step is None or standing.failures:
        return []
    pools: dict[object, list[Design]] = defaultdict(list)
    unmeasured: dict[Verdict, list[str]] = defaultdict(list)
    for name, canary in standing.canaries.items():
        if design := scheduler.current_design(standing, name):
            if (effort := design.effort()).due:
                return []
            pools[type(design), effort.look, likeness_of(canary.plan, design.sides["after"])].append(design)
        elif step != TOTAL and canary.evidence[step].verdict is None:
            unmeasured[_without_samples(canary.lacking(step))].append(name)
    return [
        *(finding for pool in pools.values() for finding in _findings(pool)),
        *(Judged(names, step, verdict) for verdict, names in unmeasured.items()),
    ]


def _findings(pool: Sequence[Design]) -> Sequence[Finding]:
    comparison = pool[0].comparison(pool)
    if comparison.canaries_disagree:
        return [finding for design in pool for finding in _findings([design])]
    return comparison.findings(pool[0].step)


def _without_samples(lacking: list[str]) -> Verdict:
    if not lacking:
        return Verdict("nothing to change")
    reason = f"It needs {', '.join(lacking)}, which was not kept. To measure them together, put them into one step."
    return Verdict("not measured", reason)
