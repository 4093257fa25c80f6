"""What a run makes of a tuning that has not finished: whose change a canary has, and which samples still hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict
from datetime import datetime

from ....module_utils._core.errors import Refusal
from ..._change.model import SwitchPlan
from ..comparable import differing, hardware_of, variables_of
from ..log.model import TOTAL, Canary, Discarded, Planned, Step, measured_steps
from ..log.results import AFRESH
from ..log.standing import Evidence, Standing

# Services are deployed, and hosts are updated.
_SAMPLES_LAST_HOURS = 24


def require_present(earlier: Standing, canaries: Collection[str]) -> None:
    for name, canary in earlier.canaries.items():
        if name not in canaries and (steps := canary.maybe_on):
            raise Refusal(
                f"An interrupted tuning may have left {', '.join(steps)} switched on {name}. "
                f"Tune the same hosts to resume it, or {AFRESH}."
            )


def require_ours(tuning: str, canary: Canary, plans: Mapping[str, SwitchPlan]) -> None:
    """Someone may have restored the canary since the interruption, and then switched it on purpose."""
    for switch, plan in plans.items():
        entry = plan.journalled
        if entry is None or entry.state == "original" or entry.tuning == tuning:
            continue
        if entry.applied_at is None or entry.applied_at != canary.applied_at.get(switch):
            others = ", ".join(name for name in plans if name != switch)
            # A fresh start forgets what the interrupted tuning had switched.
            first = f"roll back {others} with state=original, " if others else ""
            raise Refusal(
                f"{switch} is switched, and the interrupted tuning has no record of that change, so tune leaves it "
                "alone. To resume, run hotpath.linux.restore, which undoes every switch, and then tune again. To "
                f"keep it, {first}leave it out of hotpath_steps and tune with -e hotpath_resume=false."
            )


def difference(earlier: Standing, planned: Planned) -> str | None:
    """What has changed so that no sample holds."""
    if earlier.method != planned.method:
        return "the way of measuring"
    if set(earlier.canaries) != set(planned.canaries):
        return "the canaries"
    for name, now in planned.canaries.items():
        then = earlier.canaries[name].planned
        if hardware_of(then.machine) != hardware_of(now.machine):
            return f"the CPU or kernel of {name}"
        if earlier.step_names != [step.name for step in now.steps]:
            return "the steps"
        compared = [
            ("the settings", asdict(earlier.settings), asdict(planned.settings)),
            ("the load", then.load, now.load),
            *(("the options", variables_of(then.step(step.name)), variables_of(step)) for step in now.steps),
        ]
        for what, old, new in compared:
            if names := differing(old, new):
                return f"{what} ({', '.join(names)})"
    return None


def outdated(earlier: Standing, planned: Planned) -> dict[Discarded, str]:
    """The samples that no longer hold, each with the reason."""
    reasons = {}
    # Why the steps from here on have lost their base. Canaries share verdicts, so it holds for all of them.
    cause = None
    oldest = datetime.strptime(planned.at, "%Y-%m-%dT%H:%M:%S%z").timestamp() - 3600 * _SAMPLES_LAST_HOURS
    if measured_steps(one.plan for one in earlier.canaries.values()) != measured_steps(planned.canaries.values()):
        cause = "other steps have something to change now, which alters every interval"
    for step in [*earlier.step_names, TOTAL]:
        again, since = None, earlier.crossovers[step].since
        for name, canary in earlier.canaries.items():
            then, now = canary.planned, planned.canaries[name]
            changed = step != TOTAL and _work_of(then.step(step)) != _work_of(now.step(step))
            if reason := cause or _why_again(canary.evidence[step], since, changed, oldest):
                again = f"{step} starts again"
                if canary.evidence[step].samples or since:
                    reasons[Discarded(name, step)] = reason
        cause = cause or again
    return reasons


def _work_of(step: Step) -> object:
    return step.changes, step.repeat, step.own, step.part_names


def _why_again(evidence: Evidence, crossed_since: float | None, changed: bool, oldest: float) -> str | None:
    if evidence.verdict and evidence.verdict.verdict == "invalid":
        return "it failed"
    if any(at < oldest for at in (crossed_since or oldest, *(sample.at for sample in evidence.samples))):
        return f"it has samples that are over {_SAMPLES_LAST_HOURS} hours old"
    return "what it changes or restarts is no longer the same" if changed else None
