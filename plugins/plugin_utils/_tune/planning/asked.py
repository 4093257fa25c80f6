"""What the variables ask of a tuning on one canary."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, get_args

from ....module_utils._core.errors import Refusal
from ....module_utils._switches.register import SWITCHES
from ..._change.policy import Policy
from ..._input import requests
from ..._input.requests import Parameters
from ..._input.variables import Variables
from ..._sources.figures import Objective
from ..._sources.register import source_for
from ..._sources.source import Source, Window
from ..log.model import MAX_ALTERNATE_SECONDS, MAX_PAIRS, Keep, Settings, Step
from .steps import AskedStep, steps_in


@dataclass(frozen=True)
class Asked:
    steps: dict[str, AskedStep]
    # For every switch, also one that only an interrupted tuning has named.
    originals: dict[str, Parameters]
    settings: Settings
    policy: Policy
    source: Source[Window]
    profiles: bool
    compares_answers: bool
    drain_tasks: str
    undrain_tasks: str
    # How long a restart, or any tasks of the user's, may take, beyond what the lease allows anyway.
    tasks_seconds: int

    @classmethod
    def read(cls, canary: str, variables: Variables) -> Asked:
        steps = steps_in(variables)
        originals = {switch: requests.parameters(switch, "original", variables) for switch in SWITCHES}
        source, settings = source_for(canary, variables), settings_in(variables)
        source.require_showing(settings.objective)
        settings = settings if source.can_slice else replace(settings, alternate_seconds=0)
        # Only the report uses it, and that comes last.
        fleet_size_in(variables)
        choices = variables.truth("hotpath_profile"), variables.truth("hotpath_compare_answers")
        draining = variables.tasks_file("hotpath_drain_tasks"), variables.tasks_file("hotpath_undrain_tasks")
        tasks_seconds = int(variables.number("hotpath_tasks_seconds"))
        return cls(steps, originals, settings, Policy.read(variables), source, *choices, *draining, tasks_seconds)

    def request(self, step: Step, switch: str) -> Parameters:
        """With the parts that the step has been narrowed to."""
        return {**self.steps[step.name].requests[switch], **step.part_options}


def settings_in(variables: Variables) -> Settings:
    return Settings(
        int(variables.number("hotpath_pairs", 2, MAX_PAIRS)),
        variables.number("hotpath_min_gain_percent", whole=False),
        _choice(variables, "hotpath_keep", get_args(Keep)),
        _choice(variables, "hotpath_objective", get_args(Objective)),
        _alternate_seconds(variables),
    )


def fleet_size_in(variables: Variables) -> int:
    return int(variables.number("hotpath_fleet_size", 1))


def _alternate_seconds(variables: Variables) -> int:
    if variables.value("hotpath_alternate_seconds") is False:
        return 0
    return int(variables.number("hotpath_alternate_seconds", 0, MAX_ALTERNATE_SECONDS))


def _choice(variables: Variables, name: str, choices: tuple[str, ...]) -> Any:
    # YAML reads a bare no as false, which is not an unset variable.
    typed = variables.value(name)
    choice = str(typed if typed is False else variables.text(name)).lower()
    if choice not in choices:
        raise Refusal(f"{name} must be one of {', '.join(choices)}, and is '{typed}'.")
    return choice
