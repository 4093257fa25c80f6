"""The iptables firewall."""

from __future__ import annotations

from .._core.switch import Switch
from .facts import describe
from .observe import observe
from .planner import plan

SWITCH = Switch("netfilter", "nftables", observe, plan, describe)
