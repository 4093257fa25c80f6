"""When two machines, loads or sets of options count as the same."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from ...module_utils._core.machine import Machine
from ...module_utils._switches.register import SWITCHES
from .log.model import Canary, Step


def hardware_of(machine: Machine) -> tuple[object, ...]:
    return machine.architecture, machine.cpu_model, machine.cpus, machine.kernel


def load_of(load: Mapping[str, Any]) -> dict[str, Any]:
    """What of it can affect a figure."""
    return {key: load[key] for key in sorted(load) if key != "startup_timeout"}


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


def set_up_of(canary: Canary, steps: Iterable[str]) -> str:
    """Equal for canaries whose samples of these steps, one on top of the other, may be pooled."""
    load = load_of(canary.load)
    load.update(url=urlsplit(load["url"])._replace(netloc="").geturl(), senders=sorted(load["senders"].values()))
    # The plan has made sure that the values differ only in a host's own names.
    given = [
        sorted(
            name for name, value in variables_of(canary.step(step)).items() if value and not name.endswith("_accept")
        )
        for step in steps
    ]
    devices = [sorted(canary.step(step).devices.values()) for step in steps]
    return repr([hardware_of(canary.machine), load, given, devices])


def differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return [name for name in {**one, **other} if one.get(name) != other.get(name)]
