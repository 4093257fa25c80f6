"""What the return of a firewall does to connections that were opened while it was away."""

from __future__ import annotations

from dataclasses import replace

from ...._core.plan import Operation, Plan
from ...._system.netfilter import rulesets
from ...._system.netfilter.rulesets import Rulesets
from .swaps import TableSwap

# No packet enters it. The kernel tracks connections for as long as any rule asks about them.
_CHAIN, _RULE = "hotpath-tracking", "-m conntrack --ctstate NEW"


def spare(plan: Plan, live: Rulesets, has_others: bool) -> None:
    """For a plan that removes the live rules, and perhaps other firewalls."""
    plan.forgets_connections = has_others or rulesets.need_tracking(live)
    # Without NAT, its connections end at once. Without an exemption from tracking, the table could fill.
    has_more = any("nat" in tables for tables in live.values()) or any(rulesets.having(live, {"-j": "CT|NOTRACK"}))
    if not (has_others or has_more):
        plan.sparing = list(map(_still_tracking, plan.live))


def _still_tracking(operation: Operation) -> Operation:
    if not isinstance(operation, TableSwap) or not operation.before:
        return operation
    if not rulesets.need_tracking({operation.command: {operation.name: operation.before}}):
        return operation
    table = operation.before.emptied()
    table.policies[_CHAIN], table.rules[_CHAIN] = "-", [_RULE]
    return replace(operation, after=table)
