"""Warnings about the rules that a move carries over. Pure."""

from __future__ import annotations

from ..._core.plan import Plan
from ..._core.record import Record
from ..._system.netfilter import rulesets
from ..._system.netfilter.rulesets import Rulesets
from .observe import Observed


def unseen_connections(result: Plan, rules: Rulesets, record: Record) -> list[str]:
    untracked = record.state == "disabled" or bool(record.request and record.request.options.get("untracked_ports"))
    if not (result.on_trial and untracked and any(rulesets.having(rules, {"--tcp-flags": r"\S+ SYN"}, negated=True))):
        return []
    return [
        "These rules drop connections that they did not see being opened. Those that were opened while connections "
        "were not tracked will hang: restart your service, so that its clients connect again."
    ]


def one_family_only(observed: Observed, families: Rulesets) -> list[str]:
    filtered = [family for family, tables in families.items() if "filter" in tables]
    if len(filtered) != 1 or not observed.has_ipv6:
        return []
    return [f"iptables leaves {'IPv6' if filtered == ['ip'] else 'IPv4'} unfiltered on this host, before and after."]


def throttles(rules: Rulesets) -> list[str]:
    limits = rulesets.having(rules, {"-m": "hashlimit|connlimit"})
    return [f"This rule limits each client, and would throttle a benchmark: {rule}" for rule in list(limits)[:5]]
