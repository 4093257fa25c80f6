"""What the variables ask of a tuning on one canary."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, get_args

from ....module_utils._core.errors import Refusal
from ....module_utils._switches.register import SWITCHES
from ..._change.policy import Policy
from ..._input import requests
from ..._input.requests import Parameters
from ..._input.variables import Variables
from ..._sources.synthetic.calls import LoadSettings
from ..log.model import MAX_ALTERNATE_SECONDS, MAX_PAIRS, Objective, Settings
from .steps import AskedStep, steps_in

KEEP_POLICIES = ("paying", "all", "none")


@dataclass(frozen=True)
class Asked:
    steps: dict[str, AskedStep]
    # For every switch, also one that only an interrupted tuning has named.
    originals: dict[str, Parameters]
    settings: Settings
    policy: Policy
    load: LoadSettings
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
        load, settings = LoadSettings.read(canary, variables), settings_in(variables)
        _require_fitting(settings.objective, load)
        # Only the report uses it, and that comes last.
        fleet_size_in(variables)
        choices = variables.truth("hotpath_profile"), variables.truth("hotpath_compare_answers")
        draining = variables.tasks_file("hotpath_drain_tasks"), variables.tasks_file("hotpath_undrain_tasks")
        tasks_seconds = int(variables.number("hotpath_tasks_seconds"))
        return cls(steps, originals, settings, Policy.read(variables), load, *choices, *draining, tasks_seconds)


def settings_in(variables: Variables) -> Settings:
    # The user's own load cannot be cut into slices.
    seconds = 0 if variables.value("benchmark_command") else _alternate_seconds(variables)
    return Settings(
        int(variables.number("hotpath_pairs", 2, MAX_PAIRS)),
        variables.number("hotpath_min_gain_percent", whole=False),
        _choice(variables, "hotpath_keep", KEEP_POLICIES),
        _choice(variables, "hotpath_objective", get_args(Objective)),
        seconds,
        stops_early=True,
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


def _require_fitting(objective: Objective, load: LoadSettings) -> None:
    if load.arguments["command"]:
        return
    if objective == "latency" and not load.arguments["rate"]:
        raise Refusal(
            "hotpath_objective is latency, which needs a fixed rate: under full load, latency only shows the queue. "
            "Set benchmark_rate to the requests a second that a server usually gets."
        )
    if objective == "throughput" and load.arguments["rate"]:
        raise Refusal(
            "benchmark_rate fixes the throughput, so no step could raise it. "
            "Set hotpath_objective to cpu or latency, or unset benchmark_rate."
        )
