"""The match modules that we translate. Each function raises ValueError for what we cannot carry over exactly."""

from __future__ import annotations

from typing import List, NamedTuple, Sequence, Tuple

from . import values
from .model import ACK, FIN, ICMP, PROTOCOLS, RST, STATES, SYN, TCP, TRACKED_STATES, UDP, Match, exactly

# An nftables rule has no "or", so an option may need several rules. No packet meets two of them.
Alternatives = List[Tuple[Match, ...]]

# Each module's options, with the number of values that each takes. Other modules reuse names with another meaning.
MODULES = {
    "tcp": {"--sport": 1, "--dport": 1, "--tcp-flags": 2, "--syn": 0},
    "udp": {"--sport": 1, "--dport": 1},
    "esp": {},
    "icmp": {"--icmp-type": 1},
    "icmp6": {"--icmpv6-type": 1},
    "multiport": {"--sports": 1, "--dports": 1, "--ports": 1},
    "iprange": {"--src-range": 1, "--dst-range": 1},
    "ttl": {"--ttl-eq": 1, "--ttl-lt": 1, "--ttl-gt": 1},
    "hl": {"--hl-eq": 1, "--hl-lt": 1, "--hl-gt": 1},
    "conntrack": {"--ctstate": 1},
    "state": {"--state": 1},
    "mark": {"--mark": 1},
    "connmark": {"--mark": 1},
    "limit": {"--limit": 1, "--limit-burst": 1},
    "comment": {"--comment": 1},
}
MODULE_OF_PROTOCOL = {TCP: "tcp", UDP: "udp", PROTOCOLS["esp"]: "esp", ICMP["ip"]: "icmp", ICMP["ip6"]: "icmp6"}

_NAT_STATES = ("snat", "dnat")


class Option(NamedTuple):
    name: str
    values: tuple[str, ...]
    negated: bool

    def __str__(self) -> str:
        return " ".join(["!"] * self.negated + [self.name, *self.values])


def fits(module: str, protocol: int | None, family: str) -> bool:
    if module in MODULE_OF_PROTOCOL.values():
        return module == MODULE_OF_PROTOCOL.get(protocol or 0) and ("icmp" not in module or protocol == ICMP[family])
    return module in MODULES and (module != "multiport" or protocol in (TCP, UDP))


def of_option(module: str, option: Option, family: str) -> Alternatives:
    name, negated, value = option.name, option.negated, "".join(option.values[:1])
    if name in ("--sport", "--dport", "--sports", "--dports"):
        return [(Match(name[2:7], negated, values.ports(value)),)]
    if name == "--ports":
        source, destination = (Match(field, True, values.ports(value)) for field in ("sport", "dport"))
        either: Alternatives = [(source._replace(negated=False),), (source, destination._replace(negated=False))]
        return [(source, destination)] if negated else either
    if name == "--syn":
        return [(exactly("flags", SYN, negated, FIN | SYN | RST | ACK),)]
    if name == "--tcp-flags":
        return [(exactly("flags", values.tcp_flags(option.values[1]), negated, values.tcp_flags(value)),)]
    if module == "iprange":
        return [(Match(f"{name[2]}addr", negated, (values.address_range(value, family),)),)]
    if module in ("mark", "connmark"):
        mark, mask = values.masked(value)
        return [(exactly(module, mark, negated, mask),)]
    if module in ("ttl", "hl"):
        return [(_hops(name[-2:], values.number(value, 255), negated),)]
    if module in ("icmp", "icmp6"):
        return _icmp(values.icmp_type(value, family), negated)
    return _states(set(value.lower().split(",")), negated)


def limit(options: Sequence[Option]) -> Match:
    given = {option.name: option.values[0] for option in options}
    if any(option.negated for option in options):
        raise ValueError("a negated limit")
    burst = values.number(given.get("--limit-burst", "5"), 10_000, least=1)
    return Match("limit", names=(f"rate {values.rate(given.get('--limit', '3/hour'))} burst {burst} packets",))


def _hops(comparison: str, count: int, negated: bool) -> Match:
    if comparison == "eq":
        return exactly("hops", count, negated)
    # Said by what it is not, which is never an empty range.
    return Match("hops", not negated, ((count, 255) if comparison == "lt" else (0, count),))


def _icmp(numbers: Sequence[int], negated: bool) -> Alternatives:
    if not numbers:
        return [(Match("type", True, ((0, 255),)) if negated else Match("header"),)]
    if len(numbers) == 1:
        return [(exactly("type", numbers[0], negated),)]
    of_this_type = (exactly("type", numbers[0]), exactly("code", numbers[1], negated))
    return [(exactly("type", numbers[0], negated=True),), of_this_type] if negated else [of_this_type]


def _states(named: set[str], negated: bool) -> Alternatives:
    """SNAT and DNAT are not states, but facts about a connection that hold beside its state."""
    chosen = tuple(state for state in STATES if (state in named) != negated)
    nat = Match("nat", negated, names=tuple(kind for kind in _NAT_STATES if kind in named))
    if not named <= {*STATES, *_NAT_STATES} or not (chosen or (nat.names and not negated)):
        raise ValueError(named)
    if not nat.names:
        return [(Match("state", names=chosen),)]
    # nftables can ask about NAT only where there is a connection.
    certain = tuple(state for state in chosen if not negated or state not in TRACKED_STATES)
    depending = tuple(state for state in TRACKED_STATES if state not in named)
    alternatives: Alternatives = [(Match("state", names=certain),), (Match("state", names=depending), nat)]
    return [matches for matches in alternatives if matches[0].names]
