"""Which verdicts are due, and for which canaries together. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from . import scheduler
from .comparable import set_up_of
from .judging.prices import Trials
from .judging.verdicts import Look
from .log.model import TOTAL, Canary, Continued, Judged, Priced, Verdict
from .log.standing import Standing


def take_due_verdicts(standing: Standing) -> list[Judged | Continued | Priced]:
    """Takes into the standing all that need no further load, and returns them."""
    taken = []
    while verdicts := due_verdicts(standing):
        for verdict in verdicts:
            standing.take(verdict)
        taken += verdicts
    return taken


def due_verdicts(standing: Standing) -> list[Judged | Continued | Priced]:
    """Those of the current step, once every canary has what its next look needs."""
    step = scheduler.current_step(standing)
    if step is None or standing.failures:
        return []
    pools: dict[object, list[str]] = defaultdict(list)
    pricing: dict[object, list[str]] = defaultdict(list)
    unmeasured: dict[Verdict, list[str]] = defaultdict(list)
    for name, canary in standing.canaries.items():
        comparison, evidence = scheduler.comparison_of(standing, name), canary.evidence[step]
        if comparison and scheduler.loads_left(standing, name, comparison):
            return []
        if comparison:
            after = comparison.configurations["after"]
            due = pools if scheduler.trials_left(standing, name, step) is None else pricing
            parts = [canary.plan.step(one).part_names for one in after]
            alike = set_up_of(canary.plan, after), after, repr(parts), evidence.is_alternated
            due[alike, scheduler.next_look(standing, name, step)].append(name)
        elif step != TOTAL and evidence.verdict is None:
            unmeasured[_without_samples(canary.lacking(step))].append(name)
    steps = measured_steps(canary.plan for canary in standing.canaries.values())
    return [
        *(event for names in pricing.values() for event in _priced(standing, names, step, steps)),
        *(event for names in pools.values() for event in _looked_at(standing, names, step, steps)),
        *(Judged(names, step, verdict) for verdict, names in unmeasured.items()),
    ]


def measured_steps(canaries: Iterable[Canary]) -> int:
    return len({step.name for canary in canaries for step in canary.steps if step.changes})


def _without_samples(lacking: list[str]) -> Verdict:
    if not lacking:
        return Verdict("nothing to change")
    reason = f"It needs {', '.join(lacking)}, which was not kept. To measure them together, put them into one step."
    return Verdict("not measured", reason)


def _priced(standing: Standing, names: list[str], step: str, steps: int) -> list[Priced | Judged]:
    parts = standing.canaries[names[0]].plan.step(step).part_names
    by_canary = [standing.canaries[name].evidence[step].trials for name in names]
    trials = Trials(parts, by_canary, standing.settings, steps, standing.pace.seconds.get(step))
    if trials.canaries_disagree:
        return [event for name in names for event in _priced(standing, [name], step, steps)]
    prices, confidence = trials.prices()
    priced = Priced(names, step, prices, confidence, trials.summed_percent(prices))
    return [priced, Judged(names, step, trials.verdict(prices))]


def _looked_at(standing: Standing, names: list[str], step: str, steps: int) -> list[Judged | Continued]:
    evidence = [standing.canaries[name].evidence[step] for name in names]
    look = Look(
        {name: scheduler.judged_pairs(standing, name, step) for name in names},
        standing.settings,
        steps,
        evidence[0].is_alternated,
        standing.pace.seconds.get(step),
        [sample.figures.surroundings for one in evidence if one.is_alternated for sample in one.samples],
    )
    if look.canaries_disagree:
        return [event for name in names for event in _looked_at(standing, [name], step, steps)]
    if step == TOTAL:
        return [Judged(names, step, look.at_total())]
    if look.settles(verdict := look.at_step()):
        return [Judged(names, step, verdict)]
    return [Continued(names, step, scheduler.next_look(standing, names[0], step), look.outlook(verdict))]
