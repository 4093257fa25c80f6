"""The iptables firewall."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Mapping

from ..._core.host import Host
from ..._core.option import Option
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import Switch, Trials

if TYPE_CHECKING:
    from .live.swapper import Swapper
    from .observe import Observed


def _swapper() -> type[Swapper]:
    from .managers.swapper import ManagerSwapper

    return ManagerSwapper


def _observe(host: Host, request: Request, record: Record) -> Observed:
    from .observe import observe

    return observe(host, request, record)


def _describe(observed: Observed) -> dict[str, Any]:
    from .facts import describe

    return describe(observed)


def _in_force(host: Host) -> str:
    from ..._system.netfilter import reader
    from .facts import in_force

    return in_force(reader.observe(host))


def _require_no_remains(observed: Observed) -> None:
    from .facts import require_no_remains

    require_no_remains(observed)


def _expecting(observed: Observed, earlier: Mapping[str, Request]) -> Observed:
    from . import docker

    return replace(observed, docker=docker.expecting(observed.docker, earlier))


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
    _observe,
    _plan,
    _describe,
    ("iptables_nft", "nftables", "disabled", "original"),
    options={"untracked_ports": Option("list", [], "int"), "block_modules": Option("bool", False)},
    timer=Trials("firewall", _in_force, _swapper),
    returns={"kept_modules": {}, "tracking_held_by": [], "details": []},
    suggest=_suggest,
    lost=_is_lost,
    changes_network=True,
    builds_on=("container_network",),
    expecting=_expecting,
    require_no_remains=_require_no_remains,
    spent_risks=("lost_rule_edits", "removed_rules"),
)
