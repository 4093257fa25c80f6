"""Seccomp filters of systemd services and Docker containers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..._core.host import Host
from ..._core.option import NAMES, SERVICES
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import ENABLED_OR_ORIGINAL, Switch

if TYPE_CHECKING:
    from .observe import Observed

_OPTIONS = {"services": SERVICES, "containers": NAMES, "engines": NAMES}


def _observe(host: Host, request: Request, record: Record) -> Observed:
    from .observe import observe

    return observe(host, request, record)


def _describe(observed: Observed) -> dict[str, Any]:
    from .facts import describe

    return describe(observed)


def _plan(observed: Observed, request: Request, record: Record) -> Plan:
    from .planner import plan

    return plan(observed, request, record)


SWITCH = Switch(
    "seccomp",
    "disabled",
    _observe,
    _plan,
    _describe,
    undoing=ENABLED_OR_ORIGINAL,
    options=_OPTIONS,
    cumulative=tuple(_OPTIONS),
    # Docker's own word.
    lookalikes=("seccomp_profile",),
    recreates=True,
)
