"""Plans each canary. Whatever a later step would refuse is refused here, all at once and before any change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace

from ....module_utils._core.errors import HotpathError, Refusal
from ....module_utils._switches.register import SWITCHES
from ..._change.model import Result, Survey
from ..._change.policy import Interruptions, Policy
from ..._change.target import Target
from ..._codec import decode
from ..._input.requests import Parameters
from ..._sources.source import Check, SetUp
from ..comparable import differing, shared_variables_of
from ..log.model import Canary, Settings, Step
from . import live
from .asked import Asked


@dataclass(frozen=True)
class Assessment:
    settings: Settings
    canary: Canary
    refusals: list[str]
    # The packages that the source needs.
    missing: list[str]


def assess(target: Target, asked: Asked, check: Check) -> Assessment:
    refusals, load, set_up = [], {}, SetUp("", 0, "")
    steps: list[Step] = []
    try:
        load, set_up = check.load(), check.set_up()
    except HotpathError as error:
        refusals.append(str(error))
    if asked.policy.health_url and (fault := target.health_fault(asked.policy, asked.policy.health_retries)):
        refusals.append(f"The health check failed: {fault}.")
    for name, wanted in asked.steps.items():
        survey, bases = target.survey(wanted.requests), _bases(wanted.requests, steps)
        needs = list(dict.fromkeys(bases.values())) if survey.refusals else []
        # Also a step that could stand alone is judged on the host that the earlier ones leave.
        if bases:
            earlier = {switch: asked.steps[base].requests[switch] for switch, base in bases.items()}
            survey = target.survey(wanted.requests, earlier=earlier)
        survey = survey.under(asked.policy)
        step = replace(step_of(name, wanted.requests, survey, wanted.is_priced), needs=needs)
        if wanted.own:
            # We cannot see all that tasks do, and a host that was drained needs a warm-up anyway.
            restarts = bool(asked.settings.live_seconds and (wanted.own.restarts or asked.drain_tasks))
            own = replace(wanted.own, restarts=restarts)
            step = replace(step, changes=[f"run the tasks of {own.apply}"], own=own)
        steps.append(step)
        refusals += objections(step, survey, asked.policy)
        target.show({"warnings": [caution for plan in survey.plans.values() for caution in plan.cautions]})
    devices = {step.name: list(step.devices) for step in steps if step.devices}
    # First, since a load that has no client often fails for that reason.
    refusals[:0] = check.objections(survey.boot_id, asked.settings.keep != "none", devices)
    if asked.settings.live_seconds:
        # perf would slow real requests.
        refusals, profile_problem = [*refusals, *live.objections(steps, asked)], ""
    else:
        profile_problem = target.profile_problem() if asked.profiles else "hotpath_profile is false."
    running = sorted(target.running(asked.policy.services, [])) if asked.policy.services else []
    canary = Canary(
        survey.machine, survey.boot_id, load, set_up, profile_problem, steps, running=running, forecast=asked.forecast
    )
    return Assessment(asked.settings, canary, refusals, check.missing())


def _bases(requests: Mapping[str, Parameters], earlier: list[Step]) -> dict[str, str]:
    """By each switch that these build on, the latest of the earlier steps that has it."""
    switches = {base for name in requests for base in SWITCHES[name].builds_on} - set(requests)
    return {switch: step.name for step in earlier for switch in step.states if switch in switches}


def step_of(name: str, requests: Mapping[str, Parameters], survey: Survey, is_priced: bool = False) -> Step:
    results = [decode(Result, plan.returned) for plan in survey.plans.values() if not plan.only_tidies]
    overrides = {switch: plan.returned.get("compose_overrides") for switch, plan in survey.plans.items()}
    changes = [change for result in results for change in result.changes]
    results = results if changes else []
    step = Step(
        name,
        {switch: asked["state"] for switch, asked in requests.items()},
        {
            switch: {**SWITCHES[switch].all_options(asked), "accept": asked["accept"]}
            for switch, asked in requests.items()
        },
        changes,
        [loss for result in results for loss in result.gives_up],
        Interruptions.of_all(result.needs for result in results),
        parts=[part for result in results for part in result.parts if is_priced],
        left_out={what: reason for result in results for what, reason in result.left_out.items()},
        devices={name: device for result in results for name, device in result.devices.items()},
        details=[detail for result in results for detail in result.details],
        compose_overrides={switch: one for switch, one in overrides.items() if one},
        can_flip=all(plan.can_flip for plan in survey.plans.values()),
        flips_in_service=[plan.flips_in_service for plan in survey.plans.values()] == [True],
        forgets_connections=any(plan.forgets_connections for plan in survey.plans.values()),
    )
    return step.narrowed(step.part_names) if step.parts else step


def objections(step: Step, survey: Survey, policy: Policy) -> Iterator[str]:
    yield from (f"{switch}: {refusal}" for switch, refusal in survey.refusals.items())
    if switched := [switch for switch, plan in survey.plans.items() if plan.journalled]:
        yield (
            f"{', '.join(switched)} is already switched on this host, so there is no baseline. "
            "Run hotpath.linux.restore first, which undoes every switch, or leave it out of hotpath_steps."
        )
        return
    # A reboot restarts every service.
    repeat = replace(step.repeat, restart=()) if step.repeat.reboot else step.repeat
    if lacking := repeat.without(repeat.allowed_by(policy)):
        yield f"For each sample, the step {step.name} needs {lacking.as_needs()}."
    if step.changes and not repeat:
        yield from filter(None, (SWITCHES[switch].if_nothing_restarts for switch in survey.plans))


def require_sound(assessments: Mapping[str, Assessment]) -> None:
    hosts: dict[str, list[str]] = {}
    for name, assessment in assessments.items():
        for refusal in assessment.refusals:
            hosts.setdefault(refusal, []).append(name)
    refusals = [f"{', '.join(names)}: {refusal}" for refusal, names in hosts.items()]
    first, *others = assessments
    for other in others:
        if names := differing(_shared(assessments[first]), _shared(assessments[other])):
            refusals.append(
                f"{first} and {other} differ in {', '.join(names)}, and one decision cannot hold both. "
                "Give them the same, or tune them separately, each with its own hotpath_results_dir."
            )
        for one, its in zip(assessments[first].canary.steps, assessments[other].canary.steps, strict=False):
            if one.part_names != its.part_names:
                refusals.append(
                    f"The parts of {one.name} are {', '.join(one.part_names) or 'none'} on {first}, and "
                    f"{', '.join(its.part_names) or 'none'} on {other}. Tune them separately, each with its own "
                    "hotpath_results_dir."
                )
    if (settings := assessments[first].settings).live_seconds and not (refusals and others):
        refusals += live.fleet_objections(settings, {name: one.canary for name, one in assessments.items()})
    if refusals:
        raise Refusal("\n".join(refusals))


def _shared(assessment: Assessment) -> dict[str, object]:
    steps = assessment.canary.steps
    return {
        "hotpath_steps": [step.name for step in steps],
        **{f"hotpath_{name}": value for name, value in asdict(assessment.settings).items()},
        **{
            name if step.name == " + ".join(step.states) else f"{name} of {step.name}": value
            for step in steps
            for name, value in shared_variables_of(step).items()
        },
    }
