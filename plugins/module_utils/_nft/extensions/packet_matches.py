"""Matches on what the kernel knows about a packet: its size, link, socket, connection and kind of address."""

from __future__ import annotations

import re
from typing import ClassVar, Iterator, Sequence

from ..._system.netfilter.intervals import complement
from ..._system.netfilter.rule_parser import Option
from ..model import Alternatives, Declarations, Match, Packets, Reading, Rule, Verdict, one_of
from ..protocols import ALL_BITS, STATES, TRACKED_STATES
from . import values
from .ip_matches import DestinationAddress, SourceAddress
from .values import values_of

_PACKET_TYPES = {
    "unicast": "host", "host": "host", "broadcast": "broadcast", "bcast": "broadcast", "multicast": "multicast",
    "mcast": "multicast", "otherhost": "other",
}  # fmt: skip
_ROUTE_TYPES = (
    "unspec", "unicast", "local", "broadcast", "anycast", "multicast", "blackhole", "unreachable", "prohibit",
)  # fmt: skip
_ENDS = {"--src-type": ("saddr", SourceAddress), "--dst-type": ("daddr", DestinationAddress)}
_INTERFACES = {"--limit-iface-in": " . iif", "--limit-iface-out": " . oif"}
_NAT_STATES = ("snat", "dnat")
_HIGHEST_IPV6 = 2**128 - 1
_UNSPECIFIED, _MAPPED, _MULTICAST = (0, 0), (0xFFFF << 32, 2**48 - 1), (0xFF << 120, _HIGHEST_IPV6)
# ip6tables tells these by the address alone, where nftables would ask the routes.
_IPV6_CLASSES = {
    "unspec": (_UNSPECIFIED,),
    "multicast": (_MULTICAST,),
    "unicast": complement((_UNSPECIFIED, _MAPPED, _MULTICAST), _HIGHEST_IPV6),
}


class Length(Match, has_memory=False):
    options: ClassVar = {"length": {"--length": 1}}
    selector, varies_by_packet = "meta length", True

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        return [(cls(option.negated, (values.number_range(option.values[0], ":", 65535),)),)]


class _Named(Match, has_memory=False):
    def text(self, rule: Rule, table: Declarations) -> str:
        return f"{self.selector} {'!= ' * self.negated}{self.names[0]}"


class PacketType(_Named, has_memory=False):
    options: ClassVar = {"pkttype": {"--pkt-type": 1}}
    selector = "meta pkttype"

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        name = _PACKET_TYPES.get(option.values[0].lower())
        if not name:
            raise ValueError(option)
        return [(cls(option.negated, names=(name,)),)]


class SourceMac(_Named, has_memory=False):
    """On both sides, a packet that did not come over Ethernet meets neither it nor its negation."""

    options: ClassVar = {"mac": {"--mac-source": 1}}
    selector = "ether saddr"

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        if not re.fullmatch(r"[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}", option.values[0]):
            raise ValueError(option)
        return [(cls(option.negated, names=(option.values[0].lower(),)),)]


class AddressType(Match, has_memory=False):
    """The first name is what the routes are asked about, and the others are the answers that match."""

    options: ClassVar = {"addrtype": {**dict.fromkeys(_ENDS, 1), **dict.fromkeys(_INTERFACES, 0)}}

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        given = values_of(options, negatable=_ENDS)
        interfaces = [words for name, words in _INTERFACES.items() if name in given]
        if len(interfaces) > 1 or not given.keys() & _ENDS.keys():
            raise ValueError(options)
        for option in (option for option in options if option.name in _ENDS):
            reading.at = option
            yield [(cls._of_one_end(option, "".join(interfaces), reading.family),)]

    @classmethod
    def _of_one_end(cls, option: Option, interface: str, family: str) -> Match:
        (field, address), named = _ENDS[option.name], set(option.values[0].lower().split(","))
        if not named <= set(_ROUTE_TYPES):
            raise ValueError(option)
        types = [name for name in _ROUTE_TYPES if name in named]
        if family == "ip6" and len(types) == 1 and types[0] in _IPV6_CLASSES:
            intervals = _IPV6_CLASSES[types[0]]
            return address(intervals=complement(intervals, _HIGHEST_IPV6) if option.negated else intervals)
        # nftables looks for a link-local address on the packet's own link, and ip6tables on all. A neighbour may well
        # have the address that we have on another link.
        if family == "ip6" and (types != ["local"] or (field == "saddr" and not interface)):
            raise ValueError(option)
        return cls(option.negated, names=(field + interface, *types))

    def text(self, rule: Rule, table: Declarations) -> str:
        return f"fib {self.names[0]} type {'!= ' * self.negated}{one_of(self.names[1:])}"


class RoutingType(Match, has_memory=False):
    """On both sides, a packet without a routing header meets neither it nor its negation."""

    options: ClassVar = {"rt": {"--rt-type": 1, "--rt-segsleft": 1}}
    selector = "rt type"

    @classmethod
    def fits(cls, module: str, reading: Reading) -> bool:
        return reading.family == "ip6"

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        return super().parse(options, reading) if options else iter([[(cls(intervals=((0, 255),)),)]])

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        if option.name == "--rt-type":
            return [(cls.exactly(values.number(option.values[0], 255), option.negated),)]
        return [(SegmentsLeft(option.negated, (values.number_range(option.values[0], ":", 255),)),)]


class SegmentsLeft(Match, has_memory=False):
    selector = "rt seg-left"


class User(Match, has_memory=False):
    options: ClassVar = {"owner": {"--uid-owner": 1, "--gid-owner": 1}}
    selector = "meta skuid"

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        kind = User if option.name == "--uid-owner" else Group
        return [(kind(option.negated, (values.number_range(option.values[0], "-", ALL_BITS - 1),)),)]

    @property
    def needs_steps(self) -> bool:
        """A packet that no process sent, such as a reset, meets iptables' negation, but would not meet a !=."""
        return self.negated

    def steps(self, before: Rule, hit: Verdict, miss: Verdict) -> Iterator[Rule]:
        yield Rule((self._replace(negated=False),), miss)
        yield Rule((), hit)


class Group(User, has_memory=False):
    options: ClassVar = {}
    selector = "meta skgid"


class State(Match, has_memory=False):
    options: ClassVar = {"conntrack": {"--ctstate": 1}, "state": {"--state": 1}}
    of_connection = "state"

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        named, negated = set(option.values[0].lower().split(",")), option.negated
        chosen = tuple(state for state in STATES if (state in named) != negated)
        nat = NatStatus(negated, names=tuple(kind for kind in _NAT_STATES if kind in named))
        if not named <= {*STATES, *_NAT_STATES} or not (chosen or (nat.names and not negated)):
            raise ValueError(named)
        if not nat.names:
            return [(cls(names=chosen),)]
        # nftables can ask about NAT only where there is a connection.
        certain = tuple(state for state in chosen if not negated or state not in TRACKED_STATES)
        depending = tuple(state for state in TRACKED_STATES if state not in named)
        alternatives: Alternatives = [(cls(names=certain),), (cls(names=depending), nat)]
        return [matches for matches in alternatives if matches[0].names]

    def holds_for(self, packets: Packets) -> bool | None:
        return packets.state in self.names if packets.state else None

    def text(self, rule: Rule, table: Declarations) -> str:
        return f"ct state {','.join(self.names)}"


class NatStatus(Match, has_memory=False):
    """SNAT and DNAT are not states, but facts about a connection that hold beside its state."""

    of_connection = "state"

    def holds_for(self, packets: Packets) -> bool | None:
        return False if packets.state else None

    def text(self, rule: Rule, table: Declarations) -> str:
        return f"ct status & ({'|'.join(self.names)}) {'==' if self.negated else '!='} 0"
