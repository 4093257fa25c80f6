"""Matches on a packet's interfaces and its IP header."""

from __future__ import annotations

import ipaddress
import re
from typing import ClassVar, TypeVar

from ..._system.netfilter.intervals import Interval, complement
from ..._system.netfilter.rule_parser import Option
from ..model import Alternatives, Declarations, Match, Packets, Reading, Rule, lookup, one_of
from ..protocols import ADDRESS_BITS, HEADERS, PROTOCOLS
from . import values

_Match = TypeVar("_Match", bound=Match)
# A hash is faster than a tree, but holds no ranges. It is used where spelling them out at most doubles the list.
_MOST_ADDRESSES_PER_RANGE = 2
_PROTOCOL_NAMES = {**PROTOCOLS, "icmpv6": 58}
# ip6tables looks past these to the protocol behind them, and nftables does not always.
_EXTENSION_HEADERS = (43, 44, 51, 59, 60)


class InInterface(Match, has_memory=False):
    selector, inbound = "iifname", True

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        if not re.fullmatch(r"[A-Za-z0-9_.:@-]{1,15}|[A-Za-z0-9_.:@-]{1,14}\+", option.values[0]):
            raise ValueError(option)
        return [(cls(option.negated, names=(option.values[0].replace("+", "*"),)),)]

    def holds_for(self, packets: Packets) -> bool | None:
        return False if packets.inbound == self.inbound and self.names == ("lo",) else None

    def text(self, rule: Rule, table: Declarations) -> str:
        return f'{self.selector} {"!= " * self.negated}"{self.names[0]}"'


class OutInterface(InInterface, has_memory=False):
    selector, inbound = "oifname", False


class Address(Match, has_memory=False):
    is_key = True

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        text = option.values[0]
        network = (ipaddress.IPv4Network if reading.family == "ip" else ipaddress.IPv6Network)(text, strict=False)
        mask, low = text.partition("/")[2], int(network.network_address)
        # Python reads 0.0.0.255 as an inverted mask; iptables takes it as it stands.
        if "%" in text or ("." in mask and mask != str(network.netmask)):
            raise ValueError(option)
        return [(cls(option.negated, ((low, low + (1 << network.max_prefixlen - network.prefixlen) - 1),)),)]

    def text(self, rule: Rule, table: Declarations) -> str:
        intervals = self.intervals
        if len(intervals) == 1:
            return super().text(rule, table)
        if sum(high - low + 1 for low, high in intervals) <= _MOST_ADDRESSES_PER_RANGE * len(intervals):
            intervals = tuple((one, one) for low, high in intervals for one in range(low, high + 1))
        return lookup((type(self),), tuple((interval,) for interval in intervals), rule, table)

    @staticmethod
    def element(interval: Interval, family: str) -> str:
        low, high = interval
        size = high - low + 1
        if size == 1:
            return address(low, family)
        if size & (size - 1) == 0 and low % size == 0:
            return f"{address(low, family)}/{ADDRESS_BITS[family] - size.bit_length() + 1}"
        return f"{address(low, family)}-{address(high, family)}"


class SourceAddress(Address, has_memory=False):
    selector = "{family} saddr"


class DestinationAddress(Address, has_memory=False):
    selector = "{family} daddr"

    def text(self, rule: Rule, table: Declarations) -> str:
        return Address.text(apart_from(SourceAddress, self, rule, 2 ** ADDRESS_BITS[table.family] - 1), rule, table)


class IpRange(Address, has_memory=False):
    options: ClassVar = {"iprange": {"--src-range": 1, "--dst-range": 1}}

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        end = SourceAddress if option.name == "--src-range" else DestinationAddress
        return [(end(option.negated, (values.address_range(option.values[0], reading.family),)),)]


class Fragment(Match, has_memory=False):
    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        if reading.family != "ip":
            raise ValueError(option)
        return [(cls(option.negated),)]

    def holds_for(self, packets: Packets) -> bool | None:
        return False

    def text(self, rule: Rule, table: Declarations) -> str:
        operator = "==" if self.negated else "!="
        return f"ip frag-off & 0x1fff {operator} 0" if table.family == "ip" else "frag frag-off != 0"


class Hops(Match, has_memory=False):
    options: ClassVar = {
        "ttl": {"--ttl-eq": 1, "--ttl-lt": 1, "--ttl-gt": 1},
        "hl": {"--hl-eq": 1, "--hl-lt": 1, "--hl-gt": 1},
    }

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        comparison, count = option.name[-2:], values.number(option.values[0], 255)
        if comparison == "eq":
            return [(cls.exactly(count, option.negated),)]
        # Said by what it is not, which is never an empty range.
        return [(cls(not option.negated, ((count, 255) if comparison == "lt" else (0, count),)),)]

    @classmethod
    def subject(cls, family: str, protocol: int | None) -> str:
        return "ip ttl" if family == "ip" else "ip6 hoplimit"


class Protocol(Match, has_memory=False):
    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        number = _PROTOCOL_NAMES.get(option.values[0].lower()) or values.number(option.values[0], 255, least=1)
        if reading.family == "ip6" and number in _EXTENSION_HEADERS:
            raise ValueError(option)
        reading.protocol = None if option.negated else number
        return [(cls.exactly(number, option.negated),)]

    def holds_for(self, packets: Packets) -> bool | None:
        return self.intervals[0][0] == packets.protocol

    def text(self, rule: Rule, table: Declarations) -> str:
        # nft tests the protocol by itself, but only just before the first look into its header.
        if any(one.implies_protocol for one in rule.matches) and not any(one.has_memory for one in rule.matches):
            return ""
        names = [HEADERS.get(number, str(number)) for number, dummy in self.intervals]
        return f"meta l4proto {'!= ' * self.negated}{one_of(names)}"


def address(number: int, family: str) -> str:
    return str(ipaddress.IPv4Address(number) if family == "ip" else ipaddress.IPv6Address(number))


def apart_from(neighbour: type[Match], match: _Match, rule: Rule, highest: int) -> _Match:
    """Before 1.1, nft joins != on neighbouring header fields, and "neither" becomes "not both"."""
    if not (match.negated and any(one.negated and isinstance(one, neighbour) for one in rule.matches)):
        return match
    rest = complement(match.intervals, highest)
    return type(match)(intervals=rest) if rest else match
