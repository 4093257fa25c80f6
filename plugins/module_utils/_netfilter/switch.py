"""The iptables firewall."""

from __future__ import annotations

from .._core.switch import Switch
from .observe import describe, observe
from .planner import plan

SWITCH = Switch("netfilter", "nftables", observe, plan, describe)
