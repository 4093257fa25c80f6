"""The kernel's audit hook on system calls."""

from __future__ import annotations

from ..._core.switch import NAMES, Switch
from .facts import describe
from .observe import observe
from .planner import plan

SWITCH = Switch(
    "syscall_audit", "disabled", observe, plan, describe, options={"services": NAMES}, cumulative=("services",)
)
