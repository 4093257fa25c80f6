"""Matches on the header of TCP, UDP or ICMP."""

from __future__ import annotations

import re
from typing import ClassVar, Iterator, Sequence

from ..._system.netfilter.rule_parser import Option
from ..model import Alternatives, Declarations, Match, Packets, Reading, Rule, one_of
from ..protocols import ACK, FIN, ICMP, PROTOCOLS, RST, SYN, TCP, TCP_FLAGS, UDP
from . import values
from .ip_matches import apart_from

MODULE_OF_PROTOCOL = {TCP: "tcp", UDP: "udp", PROTOCOLS["esp"]: "esp", ICMP["ip"]: "icmp", ICMP["ip6"]: "icmp6"}

_FLAG_BITS = {**TCP_FLAGS, "all": sum(TCP_FLAGS.values()), "none": 0}


class Header(Match, has_memory=False):
    """A protocol's own module. Without options, it only asks that the packet have that header."""

    options: ClassVar = {
        "tcp": {"--sport": 1, "--dport": 1, "--tcp-flags": 2, "--syn": 0},
        "udp": {"--sport": 1, "--dport": 1},
        "esp": {},
    }
    needs_header = True

    @classmethod
    def fits(cls, module: str, reading: Reading) -> bool:
        return module == MODULE_OF_PROTOCOL.get(reading.protocol or 0)

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        return super().parse(options, reading) if options else iter([[(cls(),)]])

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        return (Port if option.name.endswith("port") else TcpFlags).parse_option(option, reading)

    def holds_for(self, packets: Packets) -> bool | None:
        return True

    def text(self, rule: Rule, table: Declarations) -> str:
        return ""


class HeaderField(Match, has_memory=False):
    needs_header = implies_protocol = True


class Port(HeaderField, has_memory=False):
    is_key = True

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        end = SourcePort if option.name.startswith("--s") else DestinationPort
        return [(end(option.negated, values.ports(option.values[0])),)]


class SourcePort(Port, has_memory=False):
    selector = "{header} sport"


class DestinationPort(Port, has_memory=False):
    selector = "{header} dport"

    def text(self, rule: Rule, table: Declarations) -> str:
        return Port.text(apart_from(SourcePort, self, rule, 65535), rule, table)


class Multiport(Port, has_memory=False):
    options: ClassVar = {"multiport": {"--sports": 1, "--dports": 1, "--ports": 1}}

    @classmethod
    def fits(cls, module: str, reading: Reading) -> bool:
        return reading.protocol in (TCP, UDP)

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        if option.name != "--ports":
            return super().parse_option(option, reading)
        ports = values.ports(option.values[0])
        not_from_them = (SourcePort(True, ports), DestinationPort(option.negated, ports))
        return [not_from_them] if option.negated else [(SourcePort(False, ports),), not_from_them]


class TcpFlags(HeaderField, has_memory=False):
    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        mask, wanted = (FIN | SYN | RST | ACK, SYN) if option.name == "--syn" else map(_flag_bits, option.values)
        return [(cls.exactly(wanted, option.negated, mask),)]

    def holds_for(self, packets: Packets) -> bool | None:
        answers = {flags & self.mask == self.intervals[0][0] for flags in packets.flags}
        return answers.pop() if len(answers) == 1 else None

    def text(self, rule: Rule, table: Declarations) -> str:
        wanted = one_of([_flag_names(flags) for flags, dummy in self.intervals])
        return f"tcp flags & ({_flag_names(self.mask)}) {'!=' if self.negated else '=='} {wanted}"


class IcmpType(HeaderField, has_memory=False):
    options: ClassVar = {"icmp": {"--icmp-type": 1}, "icmp6": {"--icmpv6-type": 1}}
    selector = "{header} type"
    # Before 1.1, nft would join one's != on the type with the other's != on the code.
    once_per_rule = True

    @classmethod
    def fits(cls, module: str, reading: Reading) -> bool:
        return Header.fits(module, reading) and reading.protocol == ICMP[reading.family]

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        text, negated = option.values[0], option.negated
        if reading.family == "ip" and re.fullmatch(r"any|255(/\d+)?", text):
            return [(cls(True, ((0, 255),)) if negated else Header(),)]
        text = values.ICMP_NAMES[reading.family].get(text.lower(), text)
        numbers = [values.number(part, 255) for part in text.split("/", 1)]
        if len(numbers) == 1:
            return [(cls.exactly(numbers[0], negated),)]
        of_this_type = (cls.exactly(numbers[0]), IcmpCode.exactly(numbers[1], negated))
        return [(cls.exactly(numbers[0], negated=True),), of_this_type] if negated else [of_this_type]


class IcmpCode(HeaderField, has_memory=False):
    selector = "{header} code"


def _flag_bits(text: str) -> int:
    names = set(text.lower().split(","))
    if not names <= _FLAG_BITS.keys():
        raise ValueError(text)
    return _FLAG_BITS["all"] if "all" in names else sum(_FLAG_BITS[name] for name in names)


def _flag_names(bits: int) -> str:
    return "|".join(name for name, bit in TCP_FLAGS.items() if bits & bit) or "0x0"
