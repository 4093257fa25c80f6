"""The model to an nft script, in a table of our own name."""

from __future__ import annotations

import ipaddress
import json
import re
from typing import Iterator, Sequence

from .model import PROTOCOLS, Chain, Interval, Match, Rule, complement
from .outline import Outline

TABLE = "hotpath"

_MAX_LABEL = 128
_HEADERS = {
    PROTOCOLS["tcp"]: "tcp",
    PROTOCOLS["udp"]: "udp",
    PROTOCOLS["icmp"]: "icmp",
    PROTOCOLS["ipv6-icmp"]: "icmpv6",
}


def removal(family: str) -> str:
    """Declaring the table first lets the deletion succeed where there is none."""
    return f"table {family} {TABLE}\ndelete table {family} {TABLE}\n"


def emit(family: str, chains: Sequence[Chain]) -> tuple[str, Outline]:
    """A script that replaces our table in one transaction, and what the kernel should then hold."""
    writer = _TableWriter(family, chains)
    # A built-in chain that does nothing would still cost a hook.
    body = [line for chain in chains if chain.rules or chain.policy != "ACCEPT" for line in writer.chain(chain)]
    lines = [f"table {family} {TABLE} {{", *(f"\t{line}" for line in [*writer.sets(), *body]), "}"]
    return removal(family) + "".join(f"{line}\n" for line in lines), writer.outline


class _TableWriter:
    def __init__(self, family: str, chains: Sequence[Chain]) -> None:
        self.outline = Outline()
        self._family = family
        # The number keeps apart names that differ only in odd characters, and none can be a keyword of nft's.
        self._names = {
            chain.name: chain.name if chain.policy else f"user{index}_{re.sub(r'[^A-Za-z0-9]', '_', chain.name)}"
            for index, chain in enumerate(sorted(chains, key=lambda chain: chain.policy is not None), 1)
        }

    def chain(self, chain: Chain) -> Iterator[str]:
        name = self._names[chain.name]
        policy = self.outline.policies[name] = chain.policy and chain.policy.lower()
        yield f"chain {name} {{"
        if policy:
            yield f"\ttype filter hook {name.lower()} priority 0; policy {policy};"
        for rule in chain.rules:
            label = _label(rule)
            self.outline.labels.setdefault(name, []).append(label)
            if not label.endswith(f": {'; '.join(rule.comments)}"):
                yield from (f"\t# {json.dumps(comment)}" for comment in rule.comments)
            words = [
                *(self._match(match, rule) for match in self._unmergeable(rule.matches)),
                self._verdict(rule),
                f'comment "{label}"',
            ]
            yield "\t" + " ".join(words)
        yield "}"

    def sets(self) -> Iterator[str]:
        for name, intervals in self.outline.sets.items():
            yield f"set {name} {{"
            yield f"\ttype {'ipv4_addr' if self._family == 'ip' else 'ipv6_addr'}"
            # Without intervals the kernel can use a hash, which is faster than a tree.
            if any(low != high for low, high in intervals):
                yield "\tflags interval"
            yield "\telements = {"
            yield from (f"\t\t{self._addresses(interval)}," for interval in intervals)
            yield "\t}"
            yield "}"

    def _unmergeable(self, matches: Sequence[Match]) -> Iterator[Match]:
        """Before 1.1, nft joins != on neighbouring header fields, and "neither" becomes "not both"."""
        negated = {match.field for match in matches if match.negated}
        for match in matches:
            if match.negated and match.field in ("daddr", "dport") and f"s{match.field[1:]}" in negated:
                bits = 16 if match.field == "dport" else 32 if self._family == "ip" else 128
                rest = complement(match.intervals, 2**bits - 1)
                yield Match(match.field, intervals=rest) if rest else match
            else:
                yield match

    def _match(self, match: Match, rule: Rule) -> str:
        operator = "!= " if match.negated else ""
        if match.field == "state":
            return f"ct state {','.join(match.names)}"
        if match.field in ("iifname", "oifname"):
            return f'{match.field} {operator}"{match.names[0]}"'
        if match.field in ("saddr", "daddr"):
            return f"{self._family} {match.field} {operator}{self._address_operand(match.intervals)}"
        numbers = ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in match.intervals)
        operand = numbers if len(match.intervals) == 1 else f"{{ {numbers} }}"
        if match.field == "protocol":
            return f"meta l4proto {operator}{operand}"
        protocol = next(other.intervals[0][0] for other in rule.matches if other.field == "protocol")
        return f"{_HEADERS[protocol]} {match.field} {operator}{operand}"

    def _address_operand(self, intervals: tuple[Interval, ...]) -> str:
        if len(intervals) == 1:
            return self._addresses(intervals[0])
        name = f"addresses{len(self.outline.sets) + 1}"
        self.outline.sets[name] = intervals
        return f"@{name}"

    def _addresses(self, interval: Interval) -> str:
        address, bits = (ipaddress.IPv4Address, 32) if self._family == "ip" else (ipaddress.IPv6Address, 128)
        low, high = interval
        size = high - low + 1
        if size == 1:
            return str(address(low))
        if size & (size - 1) == 0 and low % size == 0:
            return f"{address(low)}/{bits - size.bit_length() + 1}"
        return f"{address(low)}-{address(high)}"

    def _verdict(self, rule: Rule) -> str:
        kind, argument = rule.verdict.kind, rule.verdict.argument
        if kind in ("jump", "goto"):
            return f"{kind} {self._names[argument]}"
        if kind == "reject" and argument == "tcp-reset":
            return "reject with tcp reset"
        if kind == "reject":
            return f"reject with {'icmp' if self._family == 'ip' else 'icmpv6'} type {argument}"
        return "counter" if kind == "count" else kind


def _label(rule: Rule) -> str:
    """Where the rule came from, and its comment if nft can hold that. nft has no way to escape a quote."""
    first, last = rule.numbers
    origin = f"rule {first}" if first == last else f"rules {first}-{last}"
    label = f"{origin}: {'; '.join(rule.comments)}"
    fits = len(label) <= _MAX_LABEL and re.fullmatch(r'[^"\\$]*', label) and label.isascii() and label.isprintable()
    return label if rule.comments and fits else origin
