"""The iptables firewall."""

from __future__ import annotations

from typing import Any

from ..._core.switch import Switch
from . import trial
from .facts import describe
from .guards import require_no_remains
from .observe import observe
from .planner import is_lost, plan

_STATES = ("iptables_nft", "nftables", "disabled", "original")
_OPTIONS: dict[str, dict[str, Any]] = {
    "untracked_ports": {"type": "list", "elements": "int", "default": []},
    "block_modules": {"type": "bool", "default": False},
}
_PROCEDURE: dict[str, dict[str, Any]] = {
    "confirm_timeout": {"type": "int", "default": 120},
    "external_health_url": {"type": "str"},
}

SWITCH = Switch(
    "netfilter",
    "nftables",
    observe,
    plan,
    describe,
    _STATES,
    _OPTIONS,
    procedure=_PROCEDURE,
    check_procedure=trial.check_procedure,
    unconfirmed=trial.live_record,
    lost=is_lost,
    require_no_remains=require_no_remains,
    spent_risks=("lost_rule_edits", "removed_rules"),
)
