"""When two machines or sets of options count as the same."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._core.machine import Machine
from ...module_utils._switches.register import SWITCHES
from .log.model import Canary, Configuration, Step


def hardware_of(machine: Machine) -> tuple[object, ...]:
    return machine.architecture, machine.cpu_model, machine.cpus, machine.kernel


def value_of(option: object) -> object:
    """A list means the same in any order."""
    return sorted({str(name).strip() for name in option} - {""}) if isinstance(option, list) else option


def variables_of(step: Step) -> dict[str, object]:
    """The step's states and options, by the name of their variable."""
    if step.own:
        return {"apply": step.own.apply, "undo": step.own.undo}
    return {
        f"{switch}_{option}": value_of(value)
        for switch, state in step.states.items()
        for option, value in {"state": state, **step.options[switch]}.items()
    }


def shared_variables_of(step: Step) -> dict[str, object]:
    """Without those that name a host's own things, such as its services, or the risks that it runs."""
    own = {f"{switch}_{option}" for switch in step.states for option in (*SWITCHES[switch].cumulative, "accept")}
    own |= {f"{switch}_{option}" for switch in step.states for option in step.part_options}
    return {name: value for name, value in variables_of(step).items() if name not in own}


def likeness_of(canary: Canary, steps: Configuration) -> str:
    """Equal for canaries whose samples of these steps, one on top of the other, may be pooled."""
    # The plan has made sure that the values differ only in a host's own names.
    given = [
        sorted(
            name for name, value in variables_of(canary.step(step)).items() if value and not name.endswith("_accept")
        )
        for step in steps
    ]
    devices = [sorted(canary.step(step).devices.values()) for step in steps]
    parts = {step: canary.step(step).part_names for step in steps}
    return repr([hardware_of(canary.machine), canary.source.kind, given, devices, parts])


def differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return [name for name in {**one, **other} if one.get(name) != other.get(name)]
