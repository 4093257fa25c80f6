"""The values of iptables options. Each function raises ValueError for one that we cannot carry over exactly."""

from __future__ import annotations

import ipaddress
import re

from .model import ALL_BITS, PROTOCOLS, TCP_FLAGS, Interval, merged

_PROTOCOL_NAMES = {**PROTOCOLS, "icmpv6": 58}
# ip6tables looks past these to the protocol behind them, and nftables does not always.
_EXTENSION_HEADERS = (43, 44, 51, 59, 60)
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
_FLAG_NAMES = {**TCP_FLAGS, "all": sum(TCP_FLAGS.values()), "none": 0}
_PERIODS = ("second", "minute", "hour", "day")


def network(text: str, family: str) -> tuple[Interval, ...]:
    parsed = (ipaddress.IPv4Network if family == "ip" else ipaddress.IPv6Network)(text, strict=False)
    mask = text.partition("/")[2]
    # Python reads 0.0.0.255 as an inverted mask; iptables takes it as it stands.
    if "%" in text or ("." in mask and mask != str(parsed.netmask)):
        raise ValueError(text)
    low = int(parsed.network_address)
    return ((low, low + (1 << parsed.max_prefixlen - parsed.prefixlen) - 1),)


def address_range(text: str, family: str) -> Interval:
    address = ipaddress.IPv4Address if family == "ip" else ipaddress.IPv6Address
    low, dash, high = text.partition("-")
    return _ordered(int(address(low)), int(address(high if dash else low)))


def ports(text: str) -> tuple[Interval, ...]:
    return merged(port_range(part, ":") for part in text.split(","))


def port_range(text: str, separator: str) -> Interval:
    low, found, high = text.partition(separator)
    return _ordered(number(low, 65535), number(high if found else low, 65535))


def nat_destination(text: str, family: str) -> tuple[Interval | None, Interval | None]:
    """Addresses and ports, of which one may be missing."""
    pattern = r"([^:]*)(?::(.+))?" if family == "ip" else r"(?:\[(.*)\])?(?::([0-9-]+))?"
    found = re.fullmatch(pattern, text)
    addresses, port_text = found.groups() if found else (text, None)
    if not addresses and not port_text:
        raise ValueError(text)
    return address_range(addresses, family) if addresses else None, port_range(port_text, "-") if port_text else None


def protocol(text: str, family: str) -> int:
    result = _PROTOCOL_NAMES.get(text.lower()) or number(text, 255, least=1)
    if family == "ip6" and result in _EXTENSION_HEADERS:
        raise ValueError(text)
    return result


def interface(text: str) -> str:
    """The name as nftables writes it: a final + becomes *."""
    if not re.fullmatch(r"[A-Za-z0-9_.:@-]{1,15}|[A-Za-z0-9_.:@-]{1,14}\+", text):
        raise ValueError(text)
    return text.replace("+", "*")


def tcp_flags(text: str) -> int:
    bits = 0
    for name in text.lower().split(","):
        if name not in _FLAG_NAMES:
            raise ValueError(text)
        bits |= _FLAG_NAMES[name]
    return bits


def icmp_type(text: str, family: str) -> list[int]:
    """The type and, if given, the code. Empty for any type."""
    if family == "ip" and re.fullmatch(r"any|255(/\d+)?", text):
        return []
    return [number(part, 255) for part in ICMP_NAMES[family].get(text.lower(), text).split("/", 1)]


def rate(text: str) -> str:
    count, _, unit = text.partition("/")
    periods = [period for period in _PERIODS if unit and period.startswith(unit)]
    if not periods:
        raise ValueError(text)
    return f"{number(count, ALL_BITS, least=1)}/{periods[0]}"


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
