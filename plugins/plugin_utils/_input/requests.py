"""What the user's variables ask of each switch, also where its role and the role's defaults are not loaded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core import procedure
from ...module_utils._core.errors import Refusal
from ...module_utils._switches.register import SWITCHES
from .decision import Decision, decision_in
from .variables import Variables, module_arguments, names_of

# A module's arguments.
Parameters = dict[str, Any]


def parameters(name: str, state: str, variables: Variables) -> Parameters:
    switch = SWITCHES[name]
    # The way back needs no decision, so a damaged one must not stand in its way.
    decision = (state not in switch.undoing and decision_in(variables)) or Decision()
    given = {option: variables.value(f"{name}_{option}") for option in switch.public_options}
    for option in switch.protective:
        given[option] = list(dict.fromkeys([*names_of(given[option]), *decision.adds.get(f"{name}_{option}", [])]))
    given.update(state=state, accept=names_of(given["accept"]))
    checked = module_arguments(name, switch.public_options, given)
    procedure.check(switch, checked)
    return checked


def going_back(asked: Parameters, earlier: Mapping[str, Any]) -> Parameters:
    """The service may still be down, and its health check must not revert the way back."""
    return {**without_urls(asked), **earlier}


def without_urls(asked: Parameters) -> Parameters:
    return {name: value for name, value in asked.items() if not name.endswith("health_url")}


def worth_trying(name: str, variables: Variables) -> str:
    """The state that tune would try."""
    state = variables.state(name)
    return state if state and state not in SWITCHES[name].undoing else SWITCHES[name].fast_state


def skipped(variables: Variables) -> list[str]:
    names = [name.removeprefix("hotpath.linux.") for name in names_of(variables.value("hotpath_skip"))]
    for name in names:
        if name not in SWITCHES:
            raise Refusal(f"'{name}' in hotpath_skip is not a switch. List some of these: {', '.join(SWITCHES)}.")
    return [name for name in SWITCHES if name in names]


def is_skipped(name: str, variables: Variables) -> bool:
    """An exception must not keep a protection from coming back."""
    return variables.state(name) != "original" and name in skipped(variables)


@dataclass(frozen=True)
class Wanted:
    """What the variables and the decision want of one host."""

    states: dict[str, str] = field(default_factory=dict)
    exceptions: list[str] = field(default_factory=list)
    decision: Decision | None = None
    # By each exception and each rejected switch, the words that begin a sentence on it.
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, variables: Variables) -> Wanted:
        """The inventory may still hold the target of a step that tune rejected. That one must not go out."""
        if (stray := str(variables.typed.get("_raw_params", ""))).endswith((".yml", ".yaml", ".json")):
            raise Refusal(f"Ansible has not read {stray}. Give a file of variables with an @, as in -e @{stray}.")
        decision = decision_in(variables)
        if decision and not decision.finished:
            raise Refusal("This decision.yml comes from a tuning that has not finished. Run tune again to resume it.")
        exceptions = [name for name in SWITCHES if is_skipped(name, variables)]
        rejected = [name for name in (decision.rejected if decision else []) if variables.state(name) != "original"]
        left_out = dict.fromkeys(rejected, "The decision rejects") | dict.fromkeys(exceptions, "hotpath_skip names")
        states = {name: state for name in SWITCHES if (state := variables.state(name)) and name not in left_out}
        return cls(states, exceptions, decision, left_out)

    def still_switched(self, states: Mapping[str, str | None]) -> list[str]:
        """`states` are those of the host's journals. To leave a switch out undoes nothing."""
        return [
            f"{cause} {name}, but an earlier run has set it to {state}. To undo that, run apply on this host with "
            f"-e {name}_state=original last."
            for name, cause in self.left_out.items()
            if (state := states.get(name)) not in (None, "unknown", *SWITCHES[name].undoing)
        ]

    def requests(self, variables: Variables) -> dict[str, Parameters]:
        return {name: parameters(name, state, variables) for name, state in self.states.items()}


def to_apply(variables: Variables) -> Wanted:
    variables.require_safeguards()
    wanted = Wanted.read(variables)
    if wanted.decision is None and not any(map(variables.state, SWITCHES)):
        known = ", ".join(f"{name}_state" for name in SWITCHES)
        raise Refusal(f"No state is set. Pass -e @decision.yml, or set one of {known}.")
    return wanted
