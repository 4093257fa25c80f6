"""Plans each canary. Whatever a later step would refuse is refused here, all at once and before any change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace

from ....module_utils._core.errors import Refusal
from ....module_utils._measure.load.run import InvalidRun
from ....module_utils._switches.register import SWITCHES
from ..._change.model import Result, Survey
from ..._change.policy import Interruptions, Policy
from ..._change.target import Target
from ..._codec import decode
from ..._input.requests import Parameters
from ..._input.variables import names_of
from ..._sources.synthetic import figures
from ..._sources.synthetic.measurement import Measurement
from ..comparable import differing, shared_variables_of
from ..log.model import Canary, Settings, Step
from .asked import Asked

LOAD_ON_SERVER = "load_on_server"


@dataclass(frozen=True)
class Assessment:
    settings: Settings
    canary: Canary
    refusals: list[str]
    # The packages that the load needs.
    missing: list[str]


def assess(target: Target, asked: Asked, checked: Measurement) -> Assessment:
    refusals, load = [], {}
    steps: list[Step] = []
    try:
        figures.require_answers(checked)
        load = figures.load_of(checked)
    except InvalidRun as error:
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
            step = replace(step, changes=[f"run the tasks of {wanted.own.apply}"], own=wanted.own)
        steps.append(step)
        refusals += objections(step, survey, asked.policy)
        if step.devices and asked.load.server in asked.load.senders:
            refusals.append(
                f"The step {name} changes how {', '.join(step.devices)} handles packets, and load that the server "
                "sends to itself does not cross that device. Name other hosts in benchmark_clients."
            )
        target.show({"warnings": [caution for plan in survey.plans.values() for caution in plan.cautions]})
    refusals += _objections_to_senders(asked, checked, survey.boot_id)
    profile_problem = target.profile_problem() if asked.profiles else "hotpath_profile is false."
    missing = [answer["installed"] for answer in checked.sent.values() if answer["installed"]]
    running = sorted(target.running(asked.policy.services, [])) if asked.policy.services else []
    canary = Canary(survey.machine, survey.boot_id, load, profile_problem, steps, running=running)
    return Assessment(asked.settings, canary, refusals, missing)


def _objections_to_senders(asked: Asked, checked: Measurement, boot_id: str) -> Iterator[str]:
    if asked.settings.keep == "none" or LOAD_ON_SERVER in names_of(asked.load.arguments["accept"]):
        return
    # A client may be the server under another name, or a container on it.
    aliases = [name for name, answer in checked.sent.items() if answer["boot_id"] == boot_id]
    if asked.load.server in asked.load.senders or aliases:
        which = "The server" if asked.load.server in asked.load.senders else f"{aliases[0]} is this same machine, so it"
        yield (
            f"{which} would send the load to itself. The load tool then gains from each step too, and loopback skips "
            "most of the firewall, so the result cannot decide what to keep. Name another host in benchmark_clients, "
            f"or set hotpath_keep=none to only measure. To decide by it all the same, add {LOAD_ON_SERVER} to "
            "hotpath_accept, or to benchmark_accept if that is set."
        )


def _bases(requests: Mapping[str, Parameters], earlier: list[Step]) -> dict[str, str]:
    """By each switch that these build on, the latest of the earlier steps that has it."""
    switches = {base for name in requests for base in SWITCHES[name].builds_on} - set(requests)
    return {switch: step.name for step in earlier for switch in step.states if switch in switches}


def step_of(name: str, requests: Mapping[str, Parameters], survey: Survey, is_priced: bool = False) -> Step:
    results = [decode(Result, plan.returned) for plan in survey.plans.values() if not plan.only_tidies]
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
        can_flip=all(plan.can_flip for plan in survey.plans.values()),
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
            "Name the tasks that recreate them in hotpath_recreate_tasks, and set hotpath_allow_restart=true."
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
                "Give them the same, or tune them separately, each with its own hotpath_results_dir."
            )
        for one, its in zip(assessments[first].canary.steps, assessments[other].canary.steps, strict=False):
            if one.part_names != its.part_names:
                refusals.append(
                    f"The parts of {one.name} are {', '.join(one.part_names) or 'none'} on {first}, and "
                    f"{', '.join(its.part_names) or 'none'} on {other}. Tune them separately, each with its own "
                    "hotpath_results_dir."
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
