"""The kernel's audit hook on system calls."""

from __future__ import annotations

from ..._core.switch import ENABLED_OR_ORIGINAL, NAMES, Switch
from .facts import describe
from .observe import observe
from .planner import plan

SWITCH = Switch(
    "syscall_audit",
    "disabled",
    observe,
    plan,
    describe,
    undoing=ENABLED_OR_ORIGINAL,
    options={"services": NAMES},
    cumulative=("services",),
    if_nothing_restarts="The audit rule binds only new processes. Name the running API in hotpath_services.",
)
