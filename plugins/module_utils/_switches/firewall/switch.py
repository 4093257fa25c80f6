"""The iptables firewall."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..._core.option import Option
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import Switch, Trials
from ..._system.netfilter import reader
from . import docker
from .facts import describe, in_force, require_no_remains
from .observe import Observed, observe

if TYPE_CHECKING:
    from .live.swapper import Swapper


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
    ("iptables_nft", "nftables", "disabled", "original"),
    options={"untracked_ports": Option("list", [], "int"), "block_modules": Option("bool", False)},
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
