"""Tables of iptables and of nftables in one shape, so that they can be compared and merged alike.

In a native table, a chain or a set goes by its first line. Its policy is all that declares it, and the elements of a
set are its rules.
"""

from __future__ import annotations

import re
from typing import Dict

from . import dump
from .dump import BACKENDS, Table
from .rulesets import Rulesets

# By "command table" the text of iptables-save, and by "family table" that of `nft list table`.
Snapshot = Dict[str, str]

_DECLARATION = re.compile(r"type \w+ hook |comment \"|policy ")
_ELEMENTS = re.compile(r"elements = \{(.*)\}", re.DOTALL)
_TOKEN = re.compile(r'"[^"]*"|[{},]|[^"{},]+|"')


def is_native(key: str) -> bool:
    return key.split()[0] not in BACKENDS


def of_iptables(rules: Rulesets) -> Snapshot:
    return {
        f"{command} {name}": dump.render({name: one})
        for command, tables in rules.items()
        for name, one in tables.items()
    }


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
        return dump.render({table.name: table})
    lines = [f"table {key} {{", *(f"\t{line}" for line in table.policies[""].splitlines())]
    # A rule can only name a set that was declared before it.
    for part in sorted(filter(None, table.policies), key=lambda part: part.startswith("chain ")):
        rules = table.rules.get(part, [])
        body = rules if part.startswith("chain ") or not rules else [f"elements = {{ {', '.join(rules)} }}"]
        lines += [f"\t{part} {{", *(f"\t\t{line}" for line in [*table.policies[part].splitlines(), *body]), "\t}"]
    return "".join(f"{line}\n" for line in [*lines, "}"])


def replacing(key: str, listing: str) -> str:
    """A script for nft."""
    return f"add table {key}\ndelete table {key}\n{listing}"


def _statements(listing: str) -> list[str]:
    """Those inside the table. A long list of elements, and a chain without a name, take several lines."""
    statements: list[list[str]] = []
    for line in listing.strip().split("\n")[1:-1]:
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
