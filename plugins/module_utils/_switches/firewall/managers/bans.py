"""fail2ban's part of the rules. It is never journalled: loaded again, a ban would never expire.

Ask fail2ban itself only while it runs, since its socket would start it.
"""

from __future__ import annotations

import re
from typing import Collection, Sequence

from ...._core.host import Host
from ...._system.netfilter.dump import Table, Tables
from ...._system.netfilter.rule_parser import parse
from ...._system.netfilter.rulesets import Rulesets, entries, mapped

_NAME = r"(?:f2b|fail2ban)-\S+"
_CHAIN = re.compile(_NAME)
# Through firewalld, a ban is a rich rule, or a set or a direct rule with such a name. Its owner's text names nothing.
_NAMED = re.compile(rf"""'[^']*'|"[^"]*"|--comment \S+|(?<!\S)({_NAME})""")
_RICH_RULE = re.compile(r'\S+: rule family="\w+" source address="([^"]+)" port (?:[^"]|"[^"]*")* (?:reject|drop)\b')


def removed_from(table: Table | None) -> Table | None:
    if table is None:
        return None
    rest = table.without(set(filter(_CHAIN.fullmatch, table.policies))).keeping(lambda _, rule: not _is_its_rule(rule))
    return None if rest.is_idle else rest


def left_out(rulesets: Rulesets) -> dict[str, Tables]:
    return mapped(rulesets, lambda _, table: removed_from(table))


def without(rulesets: Rulesets, gone: Sequence[Sequence[str]]) -> dict[str, Tables]:
    lines = set(map(tuple, gone))
    return mapped(rulesets, lambda command, one: one.keeping(lambda *entry: (command, one.name, *entry) not in lines))


def lifted(before: Rulesets, after: Rulesets, banned: Collection[str]) -> list[list[str]]:
    """The rules against banned addresses that are gone, each as [command, table, chain, rule]."""
    left = set(entries(after))
    return [list(line) for line in entries(before) if line not in left and _names_any(line[-1], banned)]


def is_ban(difference: str, banned: Collection[str]) -> bool:
    """For a difference between firewalld's two configurations."""
    rich, is_named = _RICH_RULE.match(difference), any(_NAMED.findall(difference))
    return difference.endswith("(runtime only)") and bool(is_named or (rich and rich[1] in banned))


def _is_its_rule(text: str) -> bool:
    """Whether it jumps to a chain of fail2ban's, or asks a set or a list of it. Most rules need not be parsed."""
    names = ("-j", "-g", "--match-set", "--name")
    return bool(_CHAIN.search(text)) and any(parse(text).has(name, f"{_NAME}.*") for name in names)


def _names_any(rule: str, addresses: Collection[str]) -> bool:
    values = (value for option in parse(rule).matches if option.name in ("-s", "-d") for value in option.values)
    return any(re.sub(r"/(?:32|128)$", "", value) in addresses for value in values)


def has_jails(host: Host) -> bool:
    """By its files. A server that has just started does not show its jails yet."""
    return bool(re.search(r"(?m)^\['start', ", host.attempt(["fail2ban-client", "-d"]).stdout))


def by_jail(host: Host) -> dict[str, list[str]]:
    """The banned addresses."""
    jails = _list(_ask(host, "status"), "Jail list:")
    return {jail: _list(_ask(host, "status", jail), "Banned IP list:") for jail in jails}


def banned_by_rich_rules(host: Host) -> list[str]:
    return [one for jail, its in by_jail(host).items() if its and _adds_rich_rules(host, jail) for one in its]


def _adds_rich_rules(host: Host, jail: str) -> bool:
    actions = _list(_ask(host, "get", jail, "actions"), "actions:\n")
    return any("--add-rich-rule" in _ask(host, "get", jail, "action", one, "actionban") for one in actions)


def _ask(host: Host, *question: str) -> str:
    return host.attempt(["fail2ban-client", *question]).stdout


def _list(answer: str, label: str) -> list[str]:
    return answer.partition(label)[2].partition("\n")[0].replace(",", " ").split()
