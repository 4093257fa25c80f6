"""A firewall, typed, between parsing and emitting. Every match is stateless, so their order in a rule is free."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, Tuple

# Lowest and highest value, both included.
Interval = Tuple[int, int]

# In the order that they are emitted: a port means nothing before its protocol.
FIELDS = ("iifname", "oifname", "saddr", "daddr", "protocol", "sport", "dport", "type", "code", "state")
PROTOCOLS = {
    "icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "ipv6-icmp": 58, "ospf": 89, "vrrp": 112,
    "sctp": 132,
}  # fmt: skip


@dataclass(frozen=True)
class Match:
    field: str
    negated: bool = False
    # Addresses, ports and other numbers.
    intervals: tuple[Interval, ...] = ()
    # An interface, or connection states.
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    # accept, drop, reject, return, jump, goto, or count for a rule without a target.
    kind: str
    # The chain to go to, or the answer to reject with.
    argument: str = ""


@dataclass(frozen=True)
class Rule:
    matches: tuple[Match, ...]
    verdict: Verdict
    comments: tuple[str, ...] = ()
    # The first and last iptables rule that it stands for, counted as iptables -L --line-numbers does.
    numbers: Interval = (0, 0)


@dataclass(frozen=True)
class Chain:
    name: str
    # None for a user chain.
    policy: str | None
    rules: tuple[Rule, ...]


def merged(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """The same values, sorted, without the overlaps that nftables rejects in a set."""
    result: list[Interval] = []
    for low, high in sorted(intervals):
        if result and low <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(high, result[-1][1]))
        else:
            result.append((low, high))
    return tuple(result)


def complement(intervals: Iterable[Interval], highest: int) -> tuple[Interval, ...]:
    """Every other value from 0 to the highest."""
    edges = [(-1, -1), *merged(intervals), (highest + 1, highest + 1)]
    gaps = ((before[1] + 1, after[0] - 1) for before, after in zip(edges, edges[1:]))
    return tuple((low, high) for low, high in gaps if low <= high)
