"""The iptables firewall."""

from __future__ import annotations

from typing import Any

from .._core.switch import Switch
from . import trial
from .facts import describe
from .observe import observe
from .planner import plan

_STATES = ("iptables_nft", "nftables", "disabled", "original")
_OPTIONS: dict[str, dict[str, Any]] = {
    "untracked_ports": {"type": "list", "elements": "int", "default": []},
    "block_modules": {"type": "bool", "default": False},
}

SWITCH = Switch("netfilter", "nftables", observe, plan, describe, _STATES, _OPTIONS, unconfirmed=trial.open_record)
