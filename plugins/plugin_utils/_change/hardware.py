"""Whether a host is still like those on which a change was measured and accepted."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._core.errors import listed
from ...module_utils._core.machine import Machine
from ...module_utils._core.plan import Request
from .._input.decision import Decision, NetworkDevice

OTHER_HARDWARE = "other_hardware"


# The kernel gives only numbers for Arm's own cores.
_ARM_CORES = {
    f"implementer 0x41 part {part}": f"Arm Neoverse {name}"
    for part, name in {"0xd0c": "N1", "0xd49": "N2", "0xd8e": "N3", "0xd40": "V1", "0xd4f": "V2", "0xd84": "V3"}.items()
}


def hardware_class(cpu_model: str, kernel: str) -> str:
    series = re.match(r"\d+\.\d+|.*", kernel)
    return f"{_ARM_CORES.get(cpu_model) or ' '.join(cpu_model.split())}, Linux {series and series[0]}"


def _class_of(machine: Mapping[str, Any]) -> str:
    return hardware_class(machine["cpu_model"], machine["kernel"])


def mismatch(machine: Machine, devices: Mapping[str, NetworkDevice], decision: Decision) -> str:
    """Empty where the gain was measured on a machine like this one."""
    ours, measured = _class_of(vars(machine)), dict.fromkeys(map(_class_of, decision.measured_on))
    if ours not in measured:
        return f"It has {ours}, and the gain was measured on {'; '.join(measured) or 'nothing'}."
    for name, device in devices.items() if decision.devices else []:
        if device not in decision.devices:
            return f"Its {name} is {device}, and the gain was measured on {'; '.join(map(str, decision.devices))}."
    return ""


def other_vulnerabilities(machine: Machine, decision: Decision) -> str:
    """Empty where a canary of its kind had the same, or where the decision does not say."""
    alike = [one for one in decision.measured_on if _class_of(one) == _class_of(vars(machine))]
    differences = [_difference(machine, one) for one in alike]
    return f"Compared with the canary, {differences[0]}." if differences and all(differences) else ""


def changed_since(machine: Machine, then: Mapping[str, Any]) -> str:
    """`then` is from the undo journal."""
    if (ours := _class_of(vars(machine))) != _class_of(then):
        return f"It has {ours}, and was switched on {_class_of(then)}."
    return f"Since it was switched, {difference}." if (difference := _difference(machine, then)) else ""


def _difference(machine: Machine, then: Mapping[str, Any]) -> str:
    now = set(machine.vulnerabilities or ())
    earlier = set(then.get("vulnerabilities", now))
    parts = [(now - earlier, "also reports"), (earlier - now, "does not report")]
    told = " and ".join(f"{verb} {listed(sorted(names))}" for names, verb in parts if names)
    return told and f"its kernel's list of CPU vulnerabilities differs: it {told}"


def without_consent(opened: Sequence[str], decision: Decision | None) -> str:
    """Why a change that leaves these vulnerabilities open is not what the decision's readers agreed to, if so."""
    lists = [one.get("vulnerabilities") for one in (decision.measured_on if decision else [])]
    if not lists or None in lists:
        return ""
    new = ", ".join(name for name in opened if not any(name in names for names in lists if names))
    return new and (
        f"Nobody has agreed to leave {new} open, which no canary of the decision reported. Tune on a host like this "
        f"one, and read its report. {Request.how_to_accept(new)}"
    )
