"""The iptables firewall."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import Switch, Trials
from ..._system.netfilter import reader
from . import docker
from .facts import describe, in_force
from .guards import require_no_remains
from .observe import Observed, observe

if TYPE_CHECKING:
    from .live.swapper import Swapper

_STATES = ("iptables_nft", "nftables", "disabled", "original")
_OPTIONS: dict[str, dict[str, Any]] = {
    "untracked_ports": {"type": "list", "elements": "int", "default": []},
    "block_modules": {"type": "bool", "default": False},
}


def _swapper() -> type[Swapper]:
    from .managers.swapper import ManagerSwapper

    return ManagerSwapper


def _plan(observed: Observed, request: Request, record: Record) -> Plan:
    from .planner import plan

    return plan(observed, request, record)


def _suggest(observed: Observed, asked: Request) -> list[Request]:
    from .advice import suggest

    return suggest(observed, asked)


def _is_lost(observed: Observed, record: Record) -> bool:
    from .planner import is_lost

    return is_lost(observed, record)


SWITCH = Switch(
    "netfilter",
    "nftables",
    observe,
    _plan,
    describe,
    _STATES,
    options=_OPTIONS,
    timer=Trials("firewall", lambda host: in_force(reader.observe(host)), _swapper),
    returns={"kept_modules": {}, "tracking_held_by": [], "details": []},
    suggest=_suggest,
    lost=_is_lost,
    changes_network=True,
    builds_on=("container_network",),
    expecting=lambda observed, earlier: replace(observed, docker=docker.expecting(observed.docker, earlier)),
    require_no_remains=require_no_remains,
    spent_risks=("lost_rule_edits", "removed_rules"),
)
