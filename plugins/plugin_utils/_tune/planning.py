"""Plans each canary. Whatever a later step would refuse is refused here, all at once and before any change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace

from ...module_utils._core.errors import Refusal
from ...module_utils._measure.load.run import InvalidRun
from ...module_utils._switches.register import SWITCHES
from .._benchmark import figures
from .._benchmark.measurement import Measurement
from .._change.model import Interruptions, Policy, Result, Survey
from .._change.target import Target
from .._codec import decode
from .._input.requests import Parameters
from .asked import Asked
from .comparable import differing, shared_variables_of
from .model import Canary, Settings, Step


@dataclass(frozen=True)
class Assessment:
    settings: Settings
    canary: Canary
    refusals: list[str]
    # The packages that the load needs.
    missing: list[str]


def assess(target: Target, asked: Asked, checked: Measurement) -> Assessment:
    refusals, steps, load = [], [], {}
    try:
        figures.require_answers(checked)
        load = figures.load_of(checked)
    except InvalidRun as error:
        refusals.append(str(error))
    if asked.policy.health_url and (fault := target.health_fault(asked.policy, asked.policy.health_retries)):
        refusals.append(f"The health check failed: {fault}.")
    for name, wanted in asked.steps.items():
        survey = target.survey(wanted.requests)
        step = step_of(name, wanted.requests, survey)
        if wanted.own:
            step = replace(step, changes=[f"run the tasks of {wanted.own.apply}"], own=wanted.own)
        steps.append(step)
        refusals += objections(step, survey, asked.policy)
        target.show({"warnings": [caution for plan in survey.plans.values() for caution in plan.cautions]})
    profile_problem = target.profile_problem() if asked.profiles else "hotpath_profile is false."
    missing = [answer["installed"] for answer in checked.sent.values() if answer["installed"]]
    running = sorted(target.running(asked.policy.services, [])) if asked.policy.services else []
    canary = Canary(survey.machine, survey.boot_id, load, profile_problem, steps, running=running)
    return Assessment(asked.settings, canary, refusals, missing)


def step_of(name: str, requests: Mapping[str, Parameters], survey: Survey) -> Step:
    results = [decode(Result, plan.returned) for plan in survey.plans.values()]
    changes = [change for result in results for change in result.changes]
    results = results if changes else []
    needs = Interruptions.of_all(result.needs for result in results)
    found = {container: options for result in results for container, options in result.containers.items()}
    return Step(
        name,
        {switch: asked["state"] for switch, asked in requests.items()},
        {
            switch: {**SWITCHES[switch].all_options(asked), "accept": asked["accept"]}
            for switch, asked in requests.items()
        },
        changes,
        [loss for result in results for loss in result.gives_up],
        Interruptions(needs.reboot, needs.restart, {container: found[container] for container in needs.recreate}),
    )


def objections(step: Step, survey: Survey, policy: Policy) -> Iterator[str]:
    yield from (f"{switch}: {refusal}" for switch, refusal in survey.refusals.items())
    if switched := [switch for switch, plan in survey.plans.items() if plan.journalled]:
        yield (
            f"{', '.join(switched)} is already switched on this host, so there is no baseline. "
            "Run hotpath.linux.restore first, which undoes every switch, or leave it out of hotpath_steps."
        )
        return
    repeat = step.repeat
    if repeat.reboot and not policy.may_reboot:
        yield f"The step {step.name} reboots the host for each sample. Set hotpath_allow_reboot=true to allow that."
    if repeat.restart and not repeat.reboot and not policy.may_restart:
        yield (
            f"The step {step.name} restarts {', '.join(repeat.restart)} for each sample. "
            "Set hotpath_allow_restart=true to allow that."
        )
    if repeat.recreate and not policy.may_recreate:
        yield (
            f"The step {step.name} needs new containers for each sample: {', '.join(repeat.recreate)}. "
            "Name the tasks that recreate them in seccomp_recreate_tasks, and set hotpath_allow_restart=true."
        )
    if step.changes and not repeat:
        yield from filter(None, (SWITCHES[switch].if_nothing_restarts for switch in survey.plans))


def require_sound(assessments: Mapping[str, Assessment]) -> None:
    refusals = [f"{name}: {refusal}" for name, assessment in assessments.items() for refusal in assessment.refusals]
    first, *others = assessments
    for other in others:
        if names := differing(_shared(assessments[first]), _shared(assessments[other])):
            refusals.append(
                f"{first} and {other} differ in {', '.join(names)}, and one decision cannot hold both. "
                "Give them the same, or tune them apart, each with its own hotpath_results_dir."
            )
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
