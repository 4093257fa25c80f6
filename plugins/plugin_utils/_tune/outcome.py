"""The gain that a tuning announces. Pure."""

from __future__ import annotations

from .log.model import TOTAL, Verdict
from .log.standing import Standing


def total_of(standing: Standing, name: str) -> Verdict | None:
    """If it has measured all that the canary keeps. Its samples chose none of that."""
    canary = standing.canaries[name]
    verdict = canary.evidence[TOTAL].verdict
    return verdict if verdict and verdict.gain_percent and standing.kept(name) == canary.chosen else None


def shared_parts(standing: Standing) -> dict[str, list[str]]:
    """By each step that every canary keeps, the parts that they all take."""
    shared = {}
    for step in standing.step_names:
        first, *others = (canary.plan.step(step).part_names for canary in standing.canaries.values())
        common = [part for part in first if all(part in its for its in others)]
        if all(step in standing.kept(name) for name in standing.canaries) and (common or not first):
            shared[step] = common
    return shared


def is_decided(standing: Standing, name: str) -> bool:
    """Whether the decision holds just what this canary keeps."""
    plan, kept = standing.canaries[name].plan, standing.kept(name)
    return shared_parts(standing) == {step: plan.step(step).part_names for step in kept}
