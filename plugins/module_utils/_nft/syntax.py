"""Matches and verdicts in nft's words, in forms that every version from 1.0.6 reads alike."""

from __future__ import annotations

import ipaddress
from typing import Sequence

from .model import ALL_BITS, ICMP, NAT_KINDS, TCP, TCP_FLAGS, UDP, Interval, Match, Verdict

ADDRESS_FIELDS = ("saddr", "daddr")
ADDRESS_BITS = {"ip": 32, "ip6": 128}
HEADERS = {TCP: "tcp", UDP: "udp", ICMP["ip"]: "icmp", ICMP["ip6"]: "icmpv6"}

_MARKS = {"mark": "meta mark", "connmark": "ct mark"}
_SELECTORS = {
    "ip": {
        "hops": "ip ttl",
        # In the packet that an ICMP error quotes.
        "quoted_version": "@th,64,8", "quoted_protocol": "@th,136,8", "quoted_sport": "@th,224,16",
        "quoted_dport": "@th,240,16",
    },
    "ip6": {
        "hops": "ip6 hoplimit",
        "quoted_protocol": "@th,112,8", "quoted_sport": "@th,384,16", "quoted_dport": "@th,400,16",
    },
}  # fmt: skip


def selector(field: str, family: str, protocol: int | None) -> str:
    if field in ADDRESS_FIELDS:
        return f"{family} {field}"
    return _SELECTORS[family].get(field) or f"{HEADERS[protocol or 0]} {field}"


def value(field: str, interval: Interval, family: str) -> str:
    low, high = interval
    if field not in ADDRESS_FIELDS:
        return str(low) if low == high else f"{low}-{high}"
    size = high - low + 1
    if size == 1:
        return _address(low, family)
    if size & (size - 1) == 0 and low % size == 0:
        return f"{_address(low, family)}/{ADDRESS_BITS[family] - size.bit_length() + 1}"
    return f"{_address(low, family)}-{_address(high, family)}"


def condition(match: Match, family: str, protocol: int | None) -> str:
    field, operator = match.field, "!= " if match.negated else ""
    if field in ("iifname", "oifname"):
        return f'{field} {operator}"{match.names[0]}"'
    if field == "state":
        return f"ct state {','.join(match.names)}"
    if field == "nat":
        return f"ct status & ({'|'.join(match.names)}) {'==' if match.negated else '!='} 0"
    if field == "local":
        return "fib daddr type local"
    if field == "fragment":
        return f"ip frag-off & 0x1fff {'==' if match.negated else '!='} 0" if family == "ip" else "frag frag-off != 0"
    first = match.intervals[0][0]
    if field == "protocol":
        return f"meta l4proto {operator}{HEADERS.get(first, first)}"
    if field == "flags":
        wanted = _one_of([_flags(flags) for flags, _ in match.intervals])
        return f"tcp flags & ({_flags(match.mask)}) {operator or '== '}{wanted}"
    if field in _MARKS:
        masked = _MARKS[field] if match.mask == ALL_BITS else f"{_MARKS[field]} & {match.mask:#x}"
        return f"{masked} {operator or '== '}{first:#x}"
    operand = _one_of([value(field, interval, family) for interval in match.intervals])
    return f"{selector(field, family, protocol)} {operator}{operand}"


def statement(verdict: Verdict, family: str) -> str:
    kind = verdict.kind
    if kind in ("jump", "goto"):
        return f"{kind} {verdict.argument}"
    if kind == "reject" and verdict.argument == "tcp-reset":
        return "reject with tcp reset"
    if kind == "reject":
        return f"reject with {HEADERS[ICMP[family]]} type {verdict.argument}"
    if kind == "log":
        return " ".join(["log", *[f'prefix "{verdict.argument}"'] * bool(verdict.argument), *verdict.options])
    if kind in NAT_KINDS:
        return " ".join(filter(None, [kind, _nat_destination(verdict, family), ",".join(verdict.options)]))
    if kind in _MARKS:
        kept = "" if verdict.mask == ALL_BITS else f"{_MARKS[kind]} & {ALL_BITS ^ verdict.mask:#x} ^ "
        return f"{_MARKS[kind]} set {kept if verdict.mask else f'{_MARKS[kind]} ^ '}{verdict.value:#x}"
    if kind in ("save_mark", "restore_mark"):
        copy = "ct mark set meta mark" if kind == "save_mark" else "meta mark set ct mark"
        return copy if verdict.value == ALL_BITS else f"{copy} & {verdict.value:#x}"
    return "counter" if kind == "count" else kind


def _nat_destination(verdict: Verdict, family: str) -> str:
    form = "[{}]" if family == "ip6" else "{}"
    addresses = "-".join(form.format(_address(end, family)) for end in dict.fromkeys(verdict.addresses or ()))
    ports = f":{value('port', verdict.ports, family)}" if verdict.ports else ""
    return f"to {addresses}{ports}" if addresses or ports else ""


def _address(number: int, family: str) -> str:
    return str(ipaddress.IPv4Address(number) if family == "ip" else ipaddress.IPv6Address(number))


def _flags(bits: int) -> str:
    return "|".join(name for name, bit in TCP_FLAGS.items() if bits & bit) or "0x0"


def _one_of(operands: Sequence[str]) -> str:
    return operands[0] if len(operands) == 1 else f"{{ {', '.join(operands)} }}"
