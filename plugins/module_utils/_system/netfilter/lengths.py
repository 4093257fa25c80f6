"""Which rules of iptables a packet to or from the host itself goes through, at most. Pure."""

from __future__ import annotations

from typing import Collection, Iterator

from .dump import Table
from .rule_parser import Rule, parse


def local_rules(table: Table, starts: Collection[str] = ()) -> Iterator[tuple[Rule, bool]]:
    """In their order, each with whether an established connection still meets it. By default, from every hook."""
    seen = set()
    for start in (chain for chain in table.base_policies if (chain in starts if starts else chain != "FORWARD")):
        # Only a connection's first packet passes the nat table.
        is_early, stack = table.name != "nat", [map(parse, table.rules.get(start, []))]
        while stack:
            rule = next(stack[-1], None)
            if rule is None:
                stack.pop()
                continue
            yield rule, is_early
            is_early = is_early and not _admits_established(rule)
            if table.policies.get(rule.target) == "-" and rule.target not in seen:
                seen.add(rule.target)
                stack.append(map(parse, table.rules.get(rule.target, [])))


def on_loopback(table: Table) -> int:
    """How many an established connection's packet meets there."""
    count = 0
    for start in ("INPUT", "OUTPUT"):
        for rule, is_early in local_rules(table, [start]):
            count += is_early
            if not is_early or (rule.target == "ACCEPT" and rule.has("-i" if start == "INPUT" else "-o", "lo", False)):
                break
    return count


def _admits_established(rule: Rule) -> bool:
    names = ("--ctstate", "--state")
    return rule.target == "ACCEPT" and any(rule.has(name, ".*ESTABLISHED.*", negated=False) for name in names)
