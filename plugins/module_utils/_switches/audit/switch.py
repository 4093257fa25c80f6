"""The kernel's audit hook on system calls."""

from __future__ import annotations

from ..._core.option import SERVICES
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import ENABLED_OR_ORIGINAL, Switch
from .facts import describe
from .observe import Observed, observe


def _plan(observed: Observed, request: Request, record: Record) -> Plan:
    from .planner import plan

    return plan(observed, request, record)


SWITCH = Switch(
    "syscall_audit",
    "disabled",
    observe,
    _plan,
    describe,
    undoing=ENABLED_OR_ORIGINAL,
    options={"services": SERVICES},
    cumulative=("services",),
    if_nothing_restarts="The audit rule applies only to new processes. Name the running API in hotpath_services.",
)
