"""What the variables ask of a tuning on one canary."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

from ....module_utils._switches.register import SWITCHES
from ..._change.policy import Policy
from ..._forecast import stored
from ..._forecast.stored import Foreseen
from ..._input import requests
from ..._input.requests import Parameters
from ..._input.variables import Variables
from ..._sources.register import source_for
from ..._sources.source import LiveTraffic, Load, Source
from ..log.model import Settings, Step
from ..log.store import Store
from .steps import AskedStep, steps_in


@dataclass(frozen=True)
class Asked:
    steps: dict[str, AskedStep]
    # For every switch, also one that only an interrupted tuning has named.
    originals: dict[str, Parameters]
    settings: Settings
    policy: Policy
    source: Source
    profiles: bool
    compares_answers: bool
    drain_tasks: str
    undrain_tasks: str
    # How long a restart, or any tasks of the user's, may take, beyond what the lease allows anyway.
    tasks_seconds: int
    forecast: Foreseen | None = None

    @classmethod
    def read(cls, canary: str, variables: Variables) -> Asked:
        steps = steps_in(variables)
        originals = {switch: requests.parameters(switch, "original", variables) for switch in SWITCHES}
        source, settings = source_for(canary, variables), settings_in(variables)
        source.require_showing(settings.objective)
        settings = settings if source.can_slice() else replace(settings, alternate_seconds=0)
        # Checked now: only the report uses it, and that comes last.
        variables["hotpath_fleet_size"]
        choices = variables["hotpath_profile"], variables["hotpath_compare_answers"]
        draining = variables.tasks_file("hotpath_drain_tasks"), variables.tasks_file("hotpath_undrain_tasks")
        tasks_seconds = variables["hotpath_tasks_seconds"]
        policy, forecast = Policy.read(variables), stored.of_host(Store.of(variables).folder, canary)
        return cls(steps, originals, settings, policy, source, *choices, *draining, tasks_seconds, forecast)

    @property
    def load(self) -> Load:
        return cast(Load, self.source)

    @property
    def traffic(self) -> LiveTraffic:
        return cast(LiveTraffic, self.source)

    def request(self, step: Step, switch: str) -> Parameters:
        """With the parts that the step has been narrowed to."""
        return {**self.steps[step.name].requests[switch], **step.part_options}


def settings_in(variables: Variables) -> Settings:
    # YAML reads a bare off as false.
    alternates = variables.value("hotpath_alternate_seconds") is not False
    settings = Settings(
        variables["hotpath_pairs"],
        variables["hotpath_min_gain_percent"],
        variables["hotpath_keep"],
        variables["hotpath_objective"],
        variables["hotpath_alternate_seconds"] if alternates else 0,
    )
    if variables["hotpath_traffic"] != "live":
        return settings
    is_named = "hotpath_objective" in variables.typed and variables.typed["hotpath_objective"]
    return replace(
        settings,
        objective=settings.objective if is_named else "cpu",
        live_seconds=variables["hotpath_live_seconds"],
        warmup_seconds=variables["hotpath_warmup_seconds"],
    )
