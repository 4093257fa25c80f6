"""The values of iptables options. Each function raises ValueError for one that we cannot carry over exactly."""

from __future__ import annotations

import ipaddress
import re
from typing import Collection, Sequence

from ..._system.netfilter.intervals import Interval, merged
from ..._system.netfilter.rule_parser import Option
from ..protocols import ADDRESS_BITS, ALL_BITS

# In seconds.
PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
# iptables-save prints numbers. These are the names that people write in saved files.
ICMP_NAMES = {
    "ip": {
        "echo-reply": "0", "pong": "0", "destination-unreachable": "3", "port-unreachable": "3/3",
        "fragmentation-needed": "3/4", "source-quench": "4", "redirect": "5", "echo-request": "8", "ping": "8",
        "router-advertisement": "9", "router-solicitation": "10", "time-exceeded": "11", "ttl-exceeded": "11",
        "parameter-problem": "12", "timestamp-request": "13", "timestamp-reply": "14",
    },
    "ip6": {
        "destination-unreachable": "1", "packet-too-big": "2", "time-exceeded": "3", "ttl-exceeded": "3",
        "parameter-problem": "4", "echo-request": "128", "ping": "128", "echo-reply": "129", "pong": "129",
        "router-solicitation": "133", "router-advertisement": "134", "neighbour-solicitation": "135",
        "neighbor-solicitation": "135", "neighbour-advertisement": "136", "neighbor-advertisement": "136",
        "redirect": "137",
    },
}  # fmt: skip


def address_range(text: str, family: str) -> Interval:
    address = ipaddress.IPv4Address if family == "ip" else ipaddress.IPv6Address
    low, dash, high = text.partition("-")
    return _ordered(int(address(low)), int(address(high if dash else low)))


def ports(text: str) -> tuple[Interval, ...]:
    return merged(port_range(part, ":") for part in text.split(","))


def port_range(text: str, separator: str) -> Interval:
    return number_range(text, separator, 65535)


def number_range(text: str, separator: str, most: int) -> Interval:
    low, found, high = text.partition(separator)
    return _ordered(number(low, most), number(high if found else low, most))


def rate(text: str) -> tuple[int, str]:
    """A number of packets, and the period that they are allowed in."""
    count, dummy, unit = text.partition("/")
    [period] = (period for period in PERIODS if unit and period.startswith(unit))
    return number(count, ALL_BITS, least=1), period


def netmask(text: str, family: str) -> int:
    """From the length of a prefix."""
    width = ADDRESS_BITS[family]
    return (1 << width) - (1 << width - number(text, width))


def nat_destination(text: str, family: str) -> tuple[Interval | None, Interval | None]:
    """Addresses and ports, of which one may be missing."""
    pattern = r"([^:]*)(?::(.+))?" if family == "ip" else r"(?:\[(.*)\])?(?::([0-9-]+))?"
    found = re.fullmatch(pattern, text)
    addresses, port_text = found.groups() if found else (text, None)
    if not addresses and not port_text:
        raise ValueError(text)
    return address_range(addresses, family) if addresses else None, port_range(port_text, "-") if port_text else None


def masked(text: str) -> tuple[int, int]:
    """A mark, and the bits of it that count."""
    value, slash, mask = text.partition("/")
    return bits(value), bits(mask) if slash else ALL_BITS


def bits(text: str) -> int:
    return int(text, 16) if re.fullmatch(r"0x[0-9a-fA-F]{1,8}", text) else number(text, ALL_BITS)


def number(text: str, most: int, least: int = 0) -> int:
    # iptables reads a leading zero as octal.
    if not re.fullmatch(r"0|[1-9][0-9]{0,9}", text) or not least <= int(text) <= most:
        raise ValueError(text)
    return int(text)


def _ordered(low: int, high: int) -> Interval:
    if low > high:
        raise ValueError(f"{low} > {high}")
    return low, high


def values_of(options: Sequence[Option], negatable: Collection[str] = ()) -> dict[str, str]:
    """The value of each option, for a match that reads them together."""
    if any(option.negated and option.name not in negatable for option in options):
        raise ValueError(options)
    return {option.name: "".join(option.values) for option in options}


def the_one(options: Sequence[Option], names: Collection[str]) -> Option:
    """Of options that exclude each other."""
    [found] = (option for option in options if option.name in names)
    return found
