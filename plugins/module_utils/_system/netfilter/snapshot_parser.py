"""Tables of iptables and of nftables in one shape, so that they can be compared and merged alike.

In a native table, a chain or a set goes by its first line. Its policy is all that declares it, and the elements of a
set are its rules.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from . import dump, rule_parser
from .dump import BACKENDS, Snapshot, Table
from .rulesets import Rulesets

_DECLARATION = re.compile(r"type \w+ hook |comment \"|policy ")
_ELEMENTS = re.compile(r"elements = \{(.*)\}", re.DOTALL)
_TOKEN = re.compile(r'"[^"]*"|[{},]|[^"{},]+|"')
# nft has no way to escape a quote, and prints a line break between quotes as it is.
_QUOTED = re.compile(r'"[^"]*"')
_LINE = re.compile(r'(?:"[^"]*"|[^\n])+')


class Effect(NamedTuple):
    """What a rule of either kind does."""

    # Such as accept, drop and reject, and the chains and maps that it hands a packet to.
    verdicts: set[str]
    # Whether it may leave its chain for good, by a return or a goto.
    leaves: bool
    # The one destination port that it is for, if so.
    port: str | None
    # Those whose elements meet it.
    sets: set[str]


class Declaration(NamedTuple):
    """What the policy of a chain, a set or the table itself says."""

    drops: bool
    # Empty for a chain that is only jumped to.
    hook: str = ""
    is_dormant: bool = False
    is_filled_by_traffic: bool = False


def effect_of(key: str, text: str) -> Effect:
    if not is_native(key):
        rule = rule_parser.parse(text)
        verdict = rule.target.lower() if rule.target in ("ACCEPT", "DROP", "REJECT") else rule.target
        ports = (one.value for one in rule.matches if one.name == "--dport" and not one.negated)
        return Effect({verdict}, rule.is_goto or verdict == "RETURN", next(filter(str.isdecimal, ports), None), set())
    text = _QUOTED.sub("", text)
    words = set(re.findall(r"[^\s,]+", text))
    chains = {f"chain {name}" for name in re.findall(r"\b(?:jump|goto) ([^\s,{}]+)", text)}
    maps = {f"map {name}" for name in re.findall(r"\bvmap @(\S+)", text)}
    sets = {f"set {name}" for name in re.findall(r"(?<!!= )@([^\s,]+)", text)}
    port = re.search(r"(?<!\. )\b(?:tcp|udp) dport (\d+) ", text.partition("{")[0])
    verdicts = (words & {"accept", "drop", "reject"}) | chains | maps
    return Effect(verdicts, bool(words & {"return", "goto"}), port[1] if port else None, sets)


def declaration_of(table: Table, part: str) -> Declaration:
    text = _QUOTED.sub("", table.policies.get(part, ""))
    if text in ("ACCEPT", "DROP"):
        return Declaration(text == "DROP", part.lower())
    return Declaration(
        drops=bool(re.search(r"\bpolicy drop\b", text)),
        hook="".join(re.findall(r"\btype \w+ hook (\w+)", text)),
        is_dormant="dormant" in text,
        is_filled_by_traffic=bool(re.search(r"(?m)^(?:flags .*\b(?:dynamic|timeout)|timeout )", text)),
    )


def is_native(key: str) -> bool:
    return key.split()[0] not in BACKENDS


def of_iptables(rules: Rulesets) -> Snapshot:
    return {f"{command} {name}": one.text for command, tables in rules.items() for name, one in tables.items()}


def parse(key: str, text: str) -> Table:
    if not is_native(key):
        return dump.parse(text, key)[key.split()[1]]
    table, part = Table(key, {"": ""}), ""
    for statement in _statements(text):
        line = statement.strip()
        if not statement.startswith("\t\t"):
            part = line[:-2] if line.endswith(" {") else ""
            table.policies[part] = table.policies.get(part, "") + ("" if part or line == "}" else f"{line}\n")
        elif elements := _ELEMENTS.fullmatch(line):
            table.rules[part] = _split(elements[1])
        elif part.startswith("chain ") and not _DECLARATION.match(line):
            table.rules.setdefault(part, []).append(line)
        else:
            table.policies[part] += f"{line}\n"
    return table


def render(key: str, table: Table) -> str:
    if not is_native(key):
        return table.text
    lines = [f"table {key} {{", *(f"\t{line}" for line in _LINE.findall(table.policies[""]))]
    # A rule can only name a set that was declared before it.
    for part in sorted(filter(None, table.policies), key=lambda part: part.startswith("chain ")):
        rules = table.rules.get(part, [])
        body = rules if part.startswith("chain ") or not rules else [f"elements = {{ {', '.join(rules)} }}"]
        lines += [f"\t{part} {{", *(f"\t\t{line}" for line in [*_LINE.findall(table.policies[part]), *body]), "\t}"]
    return "".join(f"{line}\n" for line in [*lines, "}"])


def replacing(key: str, listing: str) -> str:
    """A script for nft."""
    return f"add table {key}\ndelete table {key}\n{listing}"


def _statements(listing: str) -> list[str]:
    """Those inside the table. A long list of elements, and a chain without a name, take several lines."""
    statements: list[list[str]] = []
    for line in _LINE.findall(listing.strip())[1:-1]:
        if re.match(r"\t[^\t]|\t\t[^\s}]", line):
            statements.append([line])
        elif line.strip() and statements:
            statements[-1].append(line)
    return ["\n".join(lines) for lines in statements]


def _split(elements: str) -> list[str]:
    parts, depth = [""], 0
    for token in _TOKEN.findall(elements):
        depth += (token == "{") - (token == "}")
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]
