"""Questions about iptables rules that need no translation."""

from __future__ import annotations

import hashlib
import re
from typing import Iterator, Mapping

from . import dump
from .kernel import BACKENDS, Backend

# By the back end's command, or by family.
Rulesets = Mapping[str, dump.Tables]

_QUOTED = r'"(?:\\.|[^"\\])*"'
# An option with its negation and its values.
_OPTION = re.compile(rf"(?:! )?-\S+(?: (?:{_QUOTED}|[^-!\s]\S*))*|\S+")


def same(one: dump.Table | None, other: dump.Table | None) -> bool:
    """Whether two tables hold the same rules, though the two back ends print a rule's options in different orders."""
    return one == other or (one is not None and other is not None and _essence(one) == _essence(other))


def digest(tables: dump.Tables) -> str:
    essences = sorted((name, _essence(table)) for name, table in tables.items())
    return hashlib.sha256(ascii(essences).encode()).hexdigest()


def on_nft(rulesets: Rulesets) -> dict[str, dump.Tables]:
    """The same rules, under the nft back end's commands."""
    return {Backend(BACKENDS[command].family, "nft").command: tables for command, tables in rulesets.items()}


def using(rulesets: Rulesets, pattern: str) -> Iterator[str]:
    """The rules with options that match the pattern, as commands."""
    wanted, quoted = re.compile(rf"(?<!\S)(?:{pattern})(?!\S)"), re.compile(_QUOTED)
    for source, tables in rulesets.items():
        for table in tables.values():
            for chain, rules in table.rules.items():
                matching = (rule for rule in rules if wanted.search(rule) and wanted.search(quoted.sub("", rule)))
                yield from (f"{source} -t {table.name} -A {chain} {rule}" for rule in matching)


def need_tracking(rulesets: Rulesets) -> bool:
    stateful = r"-m (?:conntrack|state|connmark|connlimit|connbytes|connlabel|helper)|-j CONN\w+|-j CT(?! --notrack)"
    return any("nat" in tables for tables in rulesets.values()) or any(using(rulesets, stateful))


def _essence(table: dump.Table) -> list[tuple[str, str, list[list[str]]]]:
    """Without what does nothing: built-in chains that only accept, and the name of a protocol's match."""
    return [
        (chain, policy, [_options(rule) for rule in table.rules.get(chain, [])])
        for chain, policy in sorted({**dict.fromkeys(table.rules, "ACCEPT"), **table.policies}.items())
        if policy != "ACCEPT" or chain in table.rules
    ]


def _options(rule: str) -> list[str]:
    return sorted(option for option in _OPTION.findall(rule) if option not in ("-m tcp", "-m udp"))
