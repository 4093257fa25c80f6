"""fail2ban's part of the rules. It is never journalled: loaded again, a ban would never expire."""

from __future__ import annotations

import re
from typing import Collection, Sequence

from ...._system.netfilter.dump import Table, Tables
from ...._system.netfilter.rule_parser import parse
from ...._system.netfilter.rulesets import Rulesets

_NAME = r"(?:f2b|fail2ban)-\S+"
_CHAIN = re.compile(_NAME)
# Through firewalld, a ban is a rich rule, or a set or a direct rule with such a name. Its owner's text names nothing.
_NAMED = re.compile(rf"""'[^']*'|"[^"]*"|--comment \S+|(?<!\S)({_NAME})""")
_RICH_RULE = re.compile(r'\S+: rule family="\w+" source address="([^"]+)" port (?:[^"]|"[^"]*")* (?:reject|drop)\b')


def removed_from(table: Table | None) -> Table | None:
    if table is None:
        return None
    policies = {chain: policy for chain, policy in table.policies.items() if not _CHAIN.fullmatch(chain)}
    chains = {
        chain: [rule for rule in rules if not _is_its_rule(rule)]
        for chain, rules in table.rules.items()
        if not _CHAIN.fullmatch(chain)
    }
    rest = Table(table.name, policies, {chain: rules for chain, rules in chains.items() if rules})
    return None if rest.is_idle else rest


def left_out(rulesets: Rulesets) -> dict[str, Tables]:
    rest = {
        command: {name: kept for name, table in tables.items() if (kept := removed_from(table))}
        for command, tables in rulesets.items()
    }
    return {command: tables for command, tables in rest.items() if tables}


def is_ban(difference: str, banned: Collection[str]) -> bool:
    """For a difference between firewalld's two configurations."""
    rich, is_named = _RICH_RULE.match(difference), any(_NAMED.findall(difference))
    return difference.endswith("(runtime only)") and bool(is_named or (rich and rich[1] in banned))


def lifted(before: Rulesets, after: Rulesets, banned: Collection[str]) -> list[list[str]]:
    """The rules against banned addresses that are gone, each as [command, table, chain, rule]."""
    gone = []
    for command, tables in before.items():
        for name, table in tables.items():
            for chain, rules in table.rules.items():
                left = set(after.get(command, {}).get(name, Table(name)).rules.get(chain, []))
                gone += [[command, name, chain, one] for one in rules if one not in left and _names_any(one, banned)]
    return gone


def without(rulesets: Rulesets, gone: Sequence[Sequence[str]]) -> dict[str, Tables]:
    lines = set(map(tuple, gone))
    rest: dict[str, Tables] = {}
    for command, tables in rulesets.items():
        for name, table in tables.items():
            chains = {
                chain: kept
                for chain, rules in table.rules.items()
                if (kept := [one for one in rules if (command, name, chain, one) not in lines])
            }
            if not (left := Table(name, table.policies, chains)).is_idle:
                rest.setdefault(command, {})[name] = left
    return rest


def _is_its_rule(text: str) -> bool:
    """Whether it jumps to a chain of fail2ban's, or asks a set or a list of it. Most rules need not be parsed."""
    names = ("-j", "-g", "--match-set", "--name")
    return bool(_CHAIN.search(text)) and any(parse(text).has(name, f"{_NAME}.*") for name in names)


def _names_any(rule: str, addresses: Collection[str]) -> bool:
    values = (value for option in parse(rule).matches if option.name in ("-s", "-d") for value in option.values)
    return any(re.sub(r"/(?:32|128)$", "", value) in addresses for value in values)
