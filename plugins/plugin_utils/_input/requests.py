"""What the user's variables ask of each switch, also where its role and the role's defaults are not loaded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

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
    switch.check_procedure(checked)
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


def to_apply(variables: Variables) -> dict[str, str]:
    """The inventory may still hold the target of a step that tune rejected. That one must not go out."""
    variables.require_safeguards()
    states = {name: state for name in SWITCHES if (state := variables.state(name))}
    decision = decision_in(variables)
    if decision is None and not states:
        known = ", ".join(f"{name}_state" for name in SWITCHES)
        raise Refusal(f"No state is set. Pass -e @decision.yml, or set one of {known}.")
    if decision and not decision.finished:
        raise Refusal("This decision.yml comes from a tuning that has not finished. Run tune again to resume it.")
    return {name: state for name, state in states.items() if not (decision and name in decision.rejected)}
