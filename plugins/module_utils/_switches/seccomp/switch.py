"""Seccomp filters of systemd services and Docker containers."""

from __future__ import annotations

from ..._core.option import NAMES, SERVICES
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import ENABLED_OR_ORIGINAL, Switch
from .facts import describe
from .observe import Observed, observe

_OPTIONS = {"services": SERVICES, "containers": NAMES, "engines": NAMES}


def _plan(observed: Observed, request: Request, record: Record) -> Plan:
    from .planner import plan

    return plan(observed, request, record)


SWITCH = Switch(
    "seccomp",
    "disabled",
    observe,
    _plan,
    describe,
    undoing=ENABLED_OR_ORIGINAL,
    options=_OPTIONS,
    cumulative=tuple(_OPTIONS),
    # Docker's own word.
    lookalikes=("seccomp_profile",),
    recreates=True,
)
