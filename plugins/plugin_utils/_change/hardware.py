"""A decision holds for one CPU model on one kernel series."""

from __future__ import annotations

import re

from ...module_utils._core.machine import Machine
from .._input.decision import Decision

OTHER_HARDWARE = "other_hardware"


def hardware_class(cpu_model: str, kernel: str) -> str:
    series = re.match(r"\d+\.\d+|.*", kernel)
    return f"{' '.join(cpu_model.split())}, Linux {series and series[0]}"


def mismatch(machine: Machine, decision: Decision) -> str:
    """Empty where the gain was measured on a machine like this one."""
    ours = hardware_class(machine.cpu_model, machine.kernel)
    measured = dict.fromkeys(hardware_class(**one) for one in decision.measured_on)
    return (
        "" if ours in measured else f"It has {ours}, and the gain was measured on {'; '.join(measured) or 'nothing'}."
    )
