"""The model to an nft script, in a table of our own name."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Iterator, Sequence

from . import syntax
from .model import HEADER_FIELDS, Box, Chain, Match, Rule, Verdict, complement
from .outline import Outline, contents

TABLE = "hotpath"

_MAX_LABEL = 128
# As legacy iptables has them. Our own exemptions come between the raw table and connection tracking.
_PRIORITIES = {"raw": -300, "untracked": -290, "mangle": -150, "filter": 0, "security": 50}
_NAT_PRIORITIES = {"prerouting": -100, "output": -100, "input": 100, "postrouting": 100}
# A hash is faster than a tree, but holds no ranges. It is used where spelling them out at most doubles the list.
_MOST_ADDRESSES_PER_RANGE = 2


def removal(family: str) -> str:
    """Declaring the table first lets the deletion succeed where there is none."""
    return f"table {family} {TABLE}\ndelete table {family} {TABLE}\n"


def emit(family: str, chains: Sequence[Chain]) -> tuple[str, Outline]:
    """A script that replaces our table in one transaction, and what the kernel should then hold."""
    writer = _TableWriter(family, chains)
    body = [line for chain in chains if not _is_idle(chain) for line in writer.chain(chain)]
    lines = [f"table {family} {TABLE} {{", *(f"\t{line}" for line in [*writer.declarations, *body]), "}"]
    return removal(family) + "".join(f"{line}\n" for line in lines), writer.outline


def _is_idle(chain: Chain) -> bool:
    """Such a chain would still cost a hook. Before Linux 4.18, though, replies need the empty NAT chains."""
    return not chain.rules and chain.policy == "accept" and chain.table != "nat"


class _TableWriter:
    def __init__(self, family: str, chains: Sequence[Chain]) -> None:
        self.outline = Outline()
        self.declarations: list[str] = []
        self._family = family
        self._names: dict[object, str] = {}
        self._counts: Counter[str] = Counter()
        self._limit_uses = Counter(
            match for chain in chains for rule in chain.rules for match in rule.matches if match.field == "limit"
        )

    def chain(self, chain: Chain) -> Iterator[str]:
        self.outline.policies[chain.name] = chain.policy or None
        yield f"chain {chain.name} {{"
        if chain.hook:
            yield f"\t{_hook(chain)}; policy {chain.policy};"
        for rule in chain.rules:
            label, holds_comments = _label(rule)
            self.outline.labels.setdefault(chain.name, []).append(label)
            if not holds_comments:
                yield from (f"\t# rule {one.number}: {json.dumps(one.text)}" for one in rule.origins if one.comments)
            words = [self._condition(match, rule) for match in self._spoken(rule)]
            yield "\t" + " ".join([*words, self._statement(rule.verdict), f'comment "{label}"'])
        yield "}"

    def _spoken(self, rule: Rule) -> Iterator[Match]:
        # nft tests the protocol by itself, just before the first look into its header.
        implied = rule.tests(*HEADER_FIELDS[1:]) and not rule.tests("limit")
        negated = {match.field for match in rule.matches if match.negated}
        highest = {"daddr": 2 ** syntax.ADDRESS_BITS[self._family] - 1, "dport": 65535}
        for match in rule.matches:
            # Before 1.1, nft joins != on neighbouring header fields, and "neither" becomes "not both".
            if match.negated and match.field in highest and f"s{match.field[1:]}" in negated:
                rest = complement(match.intervals, highest[match.field])
                yield Match(match.field, intervals=rest) if rest else match
            elif match.field != "header" and not (match.field == "protocol" and implied):
                yield match

    def _condition(self, match: Match, rule: Rule) -> str:
        if match.field == "limit":
            return self._limit(match)
        if match.field == "concatenation":
            return self._lookup(match.names, match.boxes, rule)
        if match.field in syntax.ADDRESS_FIELDS and len(match.intervals) > 1:
            intervals = match.intervals
            if sum(high - low + 1 for low, high in intervals) <= _MOST_ADDRESSES_PER_RANGE * len(intervals):
                intervals = tuple((one, one) for low, high in intervals for one in range(low, high + 1))
            return self._lookup((match.field,), tuple((interval,) for interval in intervals), rule)
        return syntax.condition(match, self._family, rule.protocol)

    def _limit(self, match: Match) -> str:
        if self._limit_uses[match] == 1:
            return f"limit {match.names[0]}"
        # The rules that stand for one iptables rule draw on one bucket.
        if match not in self._names:
            self.declarations.append(f"limit {self._name(match, 'bucket')} {{ {match.names[0]}; }}")
        return f'limit name "{self._names[match]}"'

    def _lookup(self, fields: tuple[str, ...], boxes: tuple[Box, ...], rule: Rule) -> str:
        family, key = self._family, (fields, boxes)
        if key not in self._names:
            name = self._name(key, "addresses" if len(fields) == 1 else "combinations")
            self.outline.sets[name] = contents(boxes)
            address_type = "ipv4_addr" if family == "ip" else "ipv6_addr"
            types = (address_type if field in syntax.ADDRESS_FIELDS else "inet_service" for field in fields)
            elements = (" . ".join(syntax.value(*pair, family) for pair in zip(fields, box)) for box in boxes)
            self.declarations += [
                f"set {name} {{",
                f"\ttype {' . '.join(types)}",
                *["\tflags interval"] * any(low != high for box in boxes for low, high in box),
                "\telements = {",
                *(f"\t\t{element}," for element in elements),
                "\t}",
                "}",
            ]
        return f"{' . '.join(syntax.selector(field, family, rule.protocol) for field in fields)} @{self._names[key]}"

    def _statement(self, verdict: Verdict) -> str:
        # nft reads a $ in a log prefix as a variable, but not within the value of one.
        if verdict.kind == "log" and "$" in verdict.argument:
            prefix = verdict.argument
            if prefix not in self._names:
                self.declarations.append(f'define {self._name(prefix, "log_prefix")} = "{prefix}"')
            verdict = verdict._replace(argument=f"${self._names[prefix]}")
        return syntax.statement(verdict, self._family)

    def _name(self, thing: object, kind: str) -> str:
        self._counts[kind] += 1
        self._names[thing] = f"{kind}{self._counts[kind]}"
        return self._names[thing]


def _hook(chain: Chain) -> str:
    if chain.table == "nat":
        return f"type nat hook {chain.hook} priority {_NAT_PRIORITIES[chain.hook]}"
    # Only a route chain looks for a new route after the mark has changed.
    kind = "route" if (chain.table, chain.hook) == ("mangle", "output") else "filter"
    return f"type {kind} hook {chain.hook} priority {_PRIORITIES[chain.table]}"


def _label(rule: Rule) -> tuple[str, bool]:
    """Where the rule came from, with its comments if nft can hold them. nft has no way to escape a quote."""
    if rule.note:
        return rule.note, True
    first, last = rule.origins[0].number, rule.origins[-1].number
    numbers = f"rule {first}" if first == last else f"rules {first}-{last}"
    comments = dict.fromkeys(comment for origin in rule.origins for comment in origin.comments)
    label = f"{numbers}: {'; '.join(comments)}"
    fits = len(label) <= _MAX_LABEL and re.fullmatch(r'[^"\\$]*', label) and label.isascii() and label.isprintable()
    return (label, True) if comments and fits else (numbers, False)
