"""A firewall, typed, between parsing and emitting."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Tuple

# Lowest and highest value, both included.
Interval = Tuple[int, int]
# One interval for each field of a concatenation.
Box = Tuple[Interval, ...]

PROTOCOLS = {
    "icmp": 1, "igmp": 2, "ipencap": 4, "tcp": 6, "udp": 17, "ipv6": 41, "gre": 47, "esp": 50, "ah": 51,
    "ipv6-icmp": 58, "ospf": 89, "pim": 103, "vrrp": 112, "l2tp": 115, "sctp": 132, "udplite": 136,
}  # fmt: skip
TCP, UDP = PROTOCOLS["tcp"], PROTOCOLS["udp"]
ICMP = {"ip": PROTOCOLS["icmp"], "ip6": PROTOCOLS["ipv6-icmp"]}
TCP_FLAGS = {"fin": 1, "syn": 2, "rst": 4, "psh": 8, "ack": 16, "urg": 32}
FIN, SYN, RST, PSH, ACK, URG = TCP_FLAGS.values()
# A packet is in exactly one of these. In the first three it belongs to a connection.
TRACKED_STATES = ("established", "related", "new")
STATES = (*TRACKED_STATES, "invalid", "untracked")
ALL_BITS = 0xFFFFFFFF

# What is read from the transport header. "header" only asks that there be one.
HEADER_FIELDS = ("header", "sport", "dport", "flags", "type", "code")
CONNECTION_FIELDS = ("state", "nat", "connmark")
# In the order that they are emitted. Only a limit has a memory, so no match may move across one.
FIELDS = (
    "iifname", "oifname", "saddr", "daddr", "fragment", "hops", "protocol", *HEADER_FIELDS, "mark", *CONNECTION_FIELDS,
    "limit",
)  # fmt: skip

NAT_KINDS = ("dnat", "snat", "masquerade", "redirect")
CONNMARK_KINDS = ("connmark", "save_mark", "restore_mark")
# These end the packet's way through its table.
TERMINAL_KINDS = ("accept", "drop", "reject", *NAT_KINDS)
# A packet meets at most one of these in a chain. After any other it goes on to the next rule.
FINAL_KINDS = (*TERMINAL_KINDS, "return", "goto")


class Match(NamedTuple):
    field: str
    negated: bool = False
    # Addresses, ports and other numbers.
    intervals: tuple[Interval, ...] = ()
    # An interface; states; kinds of NAT; a limit's rate and its bucket; or the fields of a concatenation.
    names: tuple[str, ...] = ()
    # The bits of the flags or the mark that are compared.
    mask: int = ALL_BITS
    boxes: tuple[Box, ...] = ()


class Verdict(NamedTuple):
    # One of the kinds above, or jump, log, mark, notrack, or count for a rule without a target.
    kind: str
    # The chain to go to, the answer to reject with, or the log's prefix.
    argument: str = ""
    # Of NAT and of the log, in nft's words.
    options: tuple[str, ...] = ()
    addresses: Interval | None = None
    ports: Interval | None = None
    # A mark loses the bits of the mask, and then has those of the value flipped.
    # Where one mark is copied to the other, the value holds the bits that are taken from the source.
    value: int = 0
    mask: int = 0


class Origin(NamedTuple):
    """An iptables rule, numbered as iptables -L --line-numbers does."""

    place: str
    number: int
    text: str
    comments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.place} {self.text}"


class Rule(NamedTuple):
    matches: tuple[Match, ...]
    verdict: Verdict
    # Whose header the ports and types are in.
    protocol: int | None = None
    origins: tuple[Origin, ...] = ()
    # What a rule of our own is for.
    note: str = ""

    def tests(self, *fields: str) -> bool:
        return any(match.field in fields for match in self.matches)


class Chain(NamedTuple):
    # As nftables will know it.
    name: str
    rules: tuple[Rule, ...]
    table: str = ""
    # Both are empty for a chain that is only jumped to.
    hook: str = ""
    policy: str = ""


def exactly(field: str, value: int, negated: bool = False, mask: int = ALL_BITS) -> Match:
    return Match(field, negated, ((value, value),), mask=mask)


def uses_tracking(chains: Iterable[Chain]) -> bool:
    """One such rule makes the kernel track, and so reassemble, every packet of the family."""
    return any(
        rule.tests(*CONNECTION_FIELDS) or rule.verdict.kind in NAT_KINDS + CONNMARK_KINDS
        for chain in chains
        for rule in chain.rules
    )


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


def overlap(first: Iterable[Interval], second: tuple[Interval, ...]) -> bool:
    return any(low <= end and start <= high for low, high in first for start, end in second)
