"""fail2ban's part of the rules. It is never journalled: loaded again, a ban would never expire."""

from __future__ import annotations

import re

from ..._system.netfilter.dump import Table, Tables
from .rulesets import Rulesets

_NAME = r"(?:f2b|fail2ban)-\S+"
_CHAIN, _RULE = re.compile(_NAME), re.compile(rf"(?<!\S)(?:-j {_NAME}$|--match-set {_NAME} )")
# Through firewalld, a ban is a rich rule, or a set or a direct rule with such a name.
_IN_FIREWALLD = re.compile(rf'(?:(?<!\S){_NAME}|source address="[^"/]+".* (?:reject|drop)\b).*\(runtime only\)$')


def removed_from(table: Table | None) -> Table | None:
    if table is None:
        return None
    policies = {chain: policy for chain, policy in table.policies.items() if not _CHAIN.fullmatch(chain)}
    chains = {
        chain: [rule for rule in rules if not _RULE.search(rule)]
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


def is_ban(difference: str) -> bool:
    """For a difference between firewalld's two configurations."""
    return bool(_IN_FIREWALLD.search(difference))
