"""What the user's variables ask of each switch, also where its role and the role's defaults are not loaded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..module_utils._core.errors import Refusal
from ..module_utils._core.plan import Request
from ..module_utils._core.switch import Switch
from ..module_utils._switches.register import SWITCHES
from ._settings import names_of, state_of

Variable = Callable[[str], object]
# The roles' defaults for these are hotpath_<option>.
SHARED_OPTIONS = ("services", "accept")


def parameters(switch: Switch[Any], state: str, variable: Variable) -> dict[str, Any]:
    values: dict[str, Any] = {"state": state}
    for option in (*switch.options, *switch.procedure, "accept"):
        value = variable(f"{switch.name}_{option}")
        if value is None and option in SHARED_OPTIONS:
            value = variable(f"hotpath_{option}")
        if value is not None:
            values[option] = value
    return {**values, "accept": accepted(values.get("accept"), variable("hotpath_decision"), switch.name)}


def accepted(own: object, decided: object, switch: str) -> list[str]:
    """The risks that the user accepts for this host, and those that the step was measured with."""
    by_switch = decided.get("accepted") or {} if isinstance(decided, Mapping) else {}
    if not isinstance(by_switch, Mapping):
        raise Refusal("accepted in decision.yml must name the risks by role, as in {netfilter: [open_firewall]}.")
    return [name for name in names_of(own) + names_of(by_switch.get(switch)) if name]


def worth_trying(variable: Variable) -> dict[str, str]:
    """The state that tune would try for each switch."""
    named = {name: state_of(name, variable(f"{name}_state")) for name in SWITCHES}
    return {
        name: state if state and not Request(state).undoes else SWITCHES[name].fast_state
        for name, state in named.items()
    }
