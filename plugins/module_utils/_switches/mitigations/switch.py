"""CPU speculation mitigations."""

from __future__ import annotations

from ..._core.option import NAMES, Option
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import ENABLED_OR_ORIGINAL, Switch
from .observe import Observed, describe, observe


def _plan(observed: Observed, request: Request, record: Record) -> Plan:
    from .planner import plan

    return plan(observed, request, record)


SWITCH = Switch(
    "cpu_mitigations",
    "disabled",
    observe,
    _plan,
    describe,
    undoing=ENABLED_OR_ORIGINAL,
    options={
        "preset": Option("str", "api_server", choices=("api_server", "all")),
        "vulnerabilities": NAMES,
        "keep": NAMES,
    },
    returns={"parts": []},
    protective=("keep",),
    narrowing=("vulnerabilities",),
)
