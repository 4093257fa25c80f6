"""The iptables firewall."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Mapping

from ..._core.deferred import deferred
from ..._core.host import Host
from ..._core.option import Option
from ..._core.plan import Request
from ..._core.switch import Switch, Trials

if TYPE_CHECKING:
    from . import advice, docker, facts, observe, planner
    from .live.swapper import Swapper
else:
    advice, docker, facts, observe, planner = deferred(__name__, "advice", "docker", "facts", "observe", "planner")


def _swapper() -> type[Swapper]:
    from .managers.swapper import ManagerSwapper

    return ManagerSwapper


def _in_force(host: Host) -> str:
    from ..._system.netfilter import reader

    return facts.in_force(reader.observe(host))


def _expecting(observed: observe.Observed, earlier: Mapping[str, Request]) -> observe.Observed:
    return replace(observed, docker=docker.expecting(observed.docker, earlier))


SWITCH = Switch(
    "netfilter",
    "nftables",
    observe.observe,
    planner.plan,
    facts.describe,
    ("iptables_nft", "nftables", "disabled", "original"),
    options={"untracked_ports": Option("list", [], "int"), "block_modules": Option("bool", False)},
    timer=Trials("firewall", _in_force, _swapper),
    returns={"kept_modules": {}, "tracking_held_by": [], "details": []},
    suggest=advice.suggest,
    lost=planner.is_lost,
    changes_network=True,
    builds_on=("container_network",),
    expecting=_expecting,
    require_no_remains=facts.require_no_remains,
    spent_risks=("lost_rule_edits", "removed_rules"),
)
