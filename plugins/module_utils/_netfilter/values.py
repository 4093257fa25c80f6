"""The values of iptables options. Each function raises ValueError for one that we cannot carry over exactly."""

from __future__ import annotations

import ipaddress
import re

from .model import PROTOCOLS, Interval, merged

STATES = ("invalid", "established", "related", "new", "untracked")

_PROTOCOL_SPELLINGS = {**PROTOCOLS, "icmpv6": 58, **{str(number): number for number in PROTOCOLS.values()}}
_ICMP_NAMES = {"ip": {"echo-reply": "0", "echo-request": "8"}, "ip6": {"echo-request": "128", "echo-reply": "129"}}


def network(text: str, family: str) -> tuple[Interval, ...]:
    parsed = (ipaddress.IPv4Network if family == "ip" else ipaddress.IPv6Network)(text, strict=False)
    mask = text.partition("/")[2]
    # Python reads 0.0.0.255 as an inverted mask; iptables takes it as it stands.
    if "." in mask and mask != str(parsed.netmask):
        raise ValueError(text)
    return ((int(parsed.network_address), int(parsed.broadcast_address)),)


def address_range(text: str, family: str) -> tuple[Interval, ...]:
    address = ipaddress.IPv4Address if family == "ip" else ipaddress.IPv6Address
    low, _, high = text.partition("-")
    return (_ordered(int(address(low)), int(address(high or low))),)


def ports(text: str) -> tuple[Interval, ...]:
    ends = (part.partition(":") for part in text.split(","))
    return merged(_ordered(_number(low, 65535), _number(high if colon else low, 65535)) for low, colon, high in ends)


def protocol(text: str) -> int:
    if text.lower() not in _PROTOCOL_SPELLINGS:
        raise ValueError(text)
    return _PROTOCOL_SPELLINGS[text.lower()]


def interface(text: str) -> str:
    """The name as nftables writes it: a final + becomes *."""
    if not re.fullmatch(r"[A-Za-z0-9_.:@-]{1,15}|[A-Za-z0-9_.:@-]{1,14}\+", text):
        raise ValueError(text)
    return text.replace("+", "*")


def states(text: str, negated: bool) -> tuple[str, ...]:
    """A packet is in exactly one state, so a negated list is the list of the others."""
    named = set(text.lower().split(","))
    chosen = tuple(state for state in STATES if (state in named) != negated)
    if not chosen or not named <= set(STATES):
        raise ValueError(text)
    return chosen


def icmp_type(text: str, family: str) -> list[int]:
    """The type and, if given, the code. Empty for any type."""
    if family == "ip" and text.partition("/")[0] in ("any", "255"):
        return []
    return [_number(part, 255) for part in _ICMP_NAMES[family].get(text, text).split("/", 1)]


def _number(text: str, most: int) -> int:
    # iptables reads a leading zero as octal.
    if not re.fullmatch(r"0|[1-9][0-9]{0,4}", text) or int(text) > most:
        raise ValueError(text)
    return int(text)


def _ordered(low: int, high: int) -> Interval:
    if low > high:
        raise ValueError(f"{low} > {high}")
    return low, high
