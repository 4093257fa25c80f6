"""What the variables ask of a tuning on one canary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from ...module_utils._core.errors import Refusal
from ...module_utils._switches.register import SWITCHES
from .._benchmark.calls import LoadSettings
from .._change.model import Policy
from .._input import requests
from .._input.requests import Parameters
from .._input.variables import Variables
from .judge import MAX_PAIRS
from .model import Settings

KEEP_POLICIES = ("paying", "all", "none")


@dataclass(frozen=True)
class Asked:
    # By step and switch.
    steps: dict[str, dict[str, Parameters]]
    # For every switch, also one that only an interrupted tuning has named.
    originals: dict[str, Parameters]
    settings: Settings
    policy: Policy
    load: LoadSettings
    profiles: bool

    @classmethod
    def read(cls, canary: str, variables: Variables) -> Asked:
        steps = {
            name: {switch: requests.parameters(switch, state, variables) for switch, state in states.items()}
            for name, states in steps_in(variables).items()
        }
        originals = {switch: requests.parameters(switch, "original", variables) for switch in SWITCHES}
        load, profiles = LoadSettings.read(canary, variables), variables.truth("hotpath_profile")
        return cls(steps, originals, settings_in(variables), Policy.read(variables), load, profiles)


def steps_in(variables: Variables) -> dict[str, dict[str, str]]:
    """By step, the state to try for each of its switches."""
    groups = [
        [str(name).strip().lower() for name in _as_list(step)] for step in _as_list(variables.value("hotpath_steps"))
    ]
    names = [name for group in groups for name in group]
    if not groups or not all(groups):
        raise Refusal(
            "Name the steps to try, as in hotpath_steps: [cpu_mitigations, [syscall_audit, seccomp], netfilter]."
        )
    for name in names:
        if name not in SWITCHES:
            raise Refusal(f"'{name}' in hotpath_steps is not one of {', '.join(SWITCHES)}.")
        if names.count(name) > 1:
            raise Refusal(f"{name} is in hotpath_steps twice. Name it once.")
        if (state := variables.state(name)) in SWITCHES[name].undoing:
            raise Refusal(
                f"{name}_state is {state}, which leaves nothing to measure. "
                f"Leave {name} out of hotpath_steps, or unset the state for tune with '-e {name}_state='."
            )
    return {" + ".join(group): {name: requests.worth_trying(name, variables) for name in group} for group in groups}


def settings_in(variables: Variables) -> Settings:
    # YAML reads a bare no as false, which is not an unset variable.
    typed = variables.value("hotpath_keep")
    keep = str(typed if typed is False else variables.text("hotpath_keep")).lower()
    if keep not in KEEP_POLICIES:
        raise Refusal(f"hotpath_keep must be one of {', '.join(KEEP_POLICIES)}, and is '{typed}'.")
    pairs = int(variables.number("hotpath_pairs", 2, MAX_PAIRS))
    return Settings(pairs, variables.number("hotpath_min_gain_percent", whole=False), keep)


def _as_list(value: object) -> Sequence[object]:
    """`-e name=a,b` and `-e name=[a,[b,c]]` both arrive as text."""
    if isinstance(value, str):
        try:
            value = yaml.safe_load(value if value.lstrip().startswith("[") else f"[{value}]")
        except yaml.YAMLError as error:
            raise Refusal(f"hotpath_steps is not a list: '{value}'. Write it as [a,[b,c]].") from error
    return value if isinstance(value, Sequence) else [] if value is None else [value]
