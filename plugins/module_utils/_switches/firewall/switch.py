"""The iptables firewall."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.deferred import deferred, deferred_class
from ..._core.option import Option
from ..._core.switch import Switch, Trials

if TYPE_CHECKING:
    from . import advice, facts, observe, planner
else:
    advice, facts, observe, planner = deferred(__name__, "advice", "facts", "observe", "planner")

SWITCH = Switch(
    "netfilter",
    "nftables",
    observe.observe,
    planner.plan,
    facts.describe,
    ("iptables_nft", "nftables", "disabled", "original"),
    options={"untracked_ports": Option("list", [], "int"), "block_modules": Option("bool", False)},
    timer=Trials("firewall", facts.in_force, deferred_class(__name__, "managers.swapper", "ManagerSwapper")),
    returns={"kept_modules": {}, "tracking_held_by": [], "details": []},
    suggest=advice.suggest,
    lost=planner.is_lost,
    changes_network=True,
    builds_on=("container_network",),
    expecting=observe.expecting,
    require_no_remains=facts.require_no_remains,
    spent_risks=("lost_rule_edits", "removed_rules"),
)
