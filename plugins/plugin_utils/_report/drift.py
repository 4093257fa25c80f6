"""How far an inspected host is from its undo journal, and from what the variables ask of it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ...module_utils._core.errors import listed
from ...module_utils._core.machine import Machine
from ...module_utils._core.plan import Pending
from .._ansible.remote import cause_of
from .._change import hardware
from .._change.policy import Interruptions
from .._codec import decode
from .._input.decision import NetworkDevice
from .._input.requests import Wanted

Inspected = Mapping[str, Any]
Standing = Literal["in order", "drifted", "unknown"]


@dataclass(frozen=True)
class Distance:
    """What a call of one switch would still have to do."""

    changes: list[str]
    pending: Pending
    obstacles: list[str]
    devices: dict[str, NetworkDevice] = field(default_factory=dict)
    opens: list[str] = field(default_factory=list)


def compared(found: Inspected, wanted: Wanted, accepts_other_hardware: bool) -> dict[str, Any]:
    """The host's answer, with what only the controller can say of it."""
    distances = {name: decode(Distance, one) for name, one in found["distances"].items()}
    lacks = {name: _lack(name, found, one, wanted) for name, one in distances.items()}
    return {
        **{key: value for key, value in found.items() if key not in ("distances", "switched_on")},
        "asked": wanted.states,
        "exceptions": wanted.exceptions,
        "still_switched": wanted.still_switched({name: fact["switched"] for name, fact in found["switches"].items()}),
        "has_decision": wanted.decision is not None,
        "lacks": {name: lack for name, lack in lacks.items() if lack},
        "aged": next(filter(None, _ageing(found, distances, wanted, accepts_other_hardware)), None),
    }


def _lack(name: str, found: Inspected, distance: Distance, wanted: Wanted) -> str:
    fact, lacks = found["switches"][name], f"It lacks {name}: {wanted.states[name]}"
    if fact["switched"] == "unknown":
        return ""
    if obstacle := " ".join(distance.obstacles) or hardware.without_consent(distance.opens, wanted.decision):
        is_told = obstacle == found["refusals"].get(name) or obstacle in fact["problems"]
        return f"{lacks}." if is_told else f"{lacks}. {obstacle}"
    if distance.changes and not fact["switched"]:
        return f"{lacks}, which was never applied there."
    if distance.changes:
        return f"{lacks}. apply would {listed(distance.changes, '; ', 3)}."
    return f"{lacks}, until it gets {_needs(distance.pending)}." if distance.pending else ""


def _needs(pending: Pending) -> str:
    return Interruptions.of(pending).as_needs(with_variables=False)


def _ageing(found: Inspected, distances: Mapping[str, Distance], wanted: Wanted, accepted: bool) -> Iterator[str]:
    """A decision that fits the host speaks for it. Otherwise the journal tells what was accepted."""
    machine = decode(Machine, found["machine"])
    if wanted.decision and wanted.states:
        devices = {name: device for one in distances.values() for name, device in one.devices.items()}
        if not (mismatch := hardware.mismatch(machine, devices, wanted.decision)):
            yield hardware.other_vulnerabilities(machine, wanted.decision)
            return
        yield "" if accepted else mismatch
    yield from (hardware.changed_since(machine, then) for then in found["switched_on"])


def reason(answer: Inspected, name: str) -> str:
    """Why one switch counts as drifted. Empty where it does not."""
    fact, pending = answer["switches"][name], decode(Pending, answer["switches"][name]["pending"])
    if fact["drifted"]:
        return " ".join([f"Its {name} has drifted from the state in its undo journal.", *fact["problems"]])
    if fact.get("unconfirmed"):
        return f"A change of its {name} is not confirmed."
    return str(answer["lacks"].get(name) or (f"Its {name} still needs {_needs(pending)}." if pending else ""))


def standing(answer: Inspected) -> tuple[Standing, str]:
    """With the reason, unless it is in order."""
    if "switches" not in answer:
        return "unknown", cause_of(answer)
    if reasons := " ".join(filter(None, (reason(answer, name) for name in answer["switches"]))):
        return "drifted", reasons
    if unread := [name for name, fact in answer["switches"].items() if fact["switched"] == "unknown"]:
        return "unknown", f"The undo journal of {listed(unread)} could not be read, so drift cannot be ruled out."
    return "in order", ""
