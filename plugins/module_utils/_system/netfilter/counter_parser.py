"""From two listings of iptables-save with counters, how many packets reached each rule in between."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Dict, Mapping, Tuple

from .rule_parser import parse as parse_rule

# By table, chain, rule, and how many equal rules come before it. A chain's policy is the rule None.
Counts = Dict[Tuple[str, str, "str | None", int], int]
_LINE = re.compile(r"(?m)^(?:\*(\S+)|:(\S+) (?:ACCEPT|DROP) \[(\d+):.*|\[(\d+):\d+\] -A (\S+) ?(.*))$")
_ENDING = ("ACCEPT", "DROP", "REJECT", "DNAT", "SNAT", "MASQUERADE", "REDIRECT", "NFQUEUE", "TPROXY")


def parse(listing: str) -> Counts:
    counts: Counts = {}
    seen: Counter[tuple[str, str, str]] = Counter()
    table = ""
    for name, base, by_policy, packets, chain, rule in _LINE.findall(listing):
        if name:
            table = name
        elif base:
            counts[table, base, None, 0] = int(by_policy)
        else:
            counts[table, chain, rule, seen[table, chain, rule]] = int(packets)
            seen[table, chain, rule] += 1
    return counts


def reached(
    before: Counts, after: Counts, at_hooks: Mapping[str, float] | None = None
) -> dict[tuple[str, str], list[float]]:
    """By table and chain. The kernel counts only the packets that a rule matches, and the rest follows from those.

    Before 1.8.10, iptables-nft counts nothing for a policy. `at_hooks` then says how many came to each base chain.
    """
    rules: dict[tuple[str, str], list[tuple[str, int]]] = defaultdict(list)
    policies = {}
    for key, count in after.items():
        table, chain, rule = key[:3]
        # A ruleset that was loaded anew has started from zero.
        packets = count - before.get(key, 0) if count >= before.get(key, 0) else count
        if rule is None:
            policies[table, chain] = packets
        else:
            rules[table, chain].append((rule, packets))
    entering: dict[tuple[str, str], float] = defaultdict(float)
    for (table, dummy), own in rules.items():
        for rule, packets in (one for one in own if one[1]):
            entering[table, parse_rule(rule).target] += packets

    def ending(table: str, rule: str, packets: int) -> float:
        """Those of its packets that get their verdict there, or in a chain behind it."""
        target = parse_rule(rule).target if packets else ""
        if (table, target) in rules:
            return packets * min(ended(table, target) / entering[table, target], 1)
        return packets if target in _ENDING else 0

    @lru_cache(maxsize=None)
    def ended(table: str, chain: str) -> float:
        return sum(ending(table, *one) for one in rules[table, chain])

    found: dict[tuple[str, str], list[float]] = {}
    for place, own in rules.items():
        left = policies[place] + ended(*place) if place in policies else entering[place]
        expected = (at_hooks or {}).get(place[1], 0) if policies.get(place) == 0 and place[0] != "nat" else 0
        # The two were not counted at the same moment.
        left = expected if expected > 1.1 * left else left
        found[place] = []
        for rule, packets in own:
            found[place].append(max(left, 0))
            leaves = packets and (parse_rule(rule).is_goto or parse_rule(rule).target == "RETURN")
            left -= packets if leaves else ending(place[0], rule, packets)
    return found
