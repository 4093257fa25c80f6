"""One family's iptables tables to the chains of one nftables table."""

from __future__ import annotations

import re
from typing import Iterator, Mapping, Sequence

from .._system.netfilter.dump import COMMANDS, Table, Tables
from .model import Chain, Origin, Rule
from .rule_parser import Untranslatable, parse_rule

# The kernel follows no more jumps than this from a built-in chain.
MAX_DEPTH = 15

_BUILT_IN = {
    "raw": ("PREROUTING", "OUTPUT"),
    "mangle": ("PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"),
    "nat": ("PREROUTING", "INPUT", "OUTPUT", "POSTROUTING"),
    "filter": ("INPUT", "FORWARD", "OUTPUT"),
    "security": ("INPUT", "FORWARD", "OUTPUT"),
}


def parse_family(family: str, tables: Tables, faults: list[str]) -> list[Chain]:
    """Adds to the faults whatever cannot be translated."""
    faults += [f"{COMMANDS[family]} -t {name} (an unknown table)" for name in tables if name not in _BUILT_IN]
    if all(name in tables and tables[name].rules.get("INPUT") for name in ("nat", "security")):
        faults.append(
            f"{COMMANDS[family]} -t nat and -t security both have INPUT rules (their order depends on the back end)"
        )
    return [chain for name in _BUILT_IN if name in tables for chain in _parse_table(family, tables[name], faults)]


def too_deep(chains: Sequence[Chain]) -> list[str]:
    """The rules that jump further than the kernel follows. A loop has such rules too."""
    jumps = {chain.name: [rule for rule in chain.rules if rule.verdict.calls] for chain in chains}
    reached = {chain.name for chain in chains if chain.hook}
    for _ in range(MAX_DEPTH):
        reached = {rule.verdict.argument for name in reached for rule in jumps[name]}
    return [
        f"{rule.origins[0] if rule.origins else name} (nftables follows at most {MAX_DEPTH} jumps)"
        for name in sorted(reached)
        for rule in jumps[name]
    ]


def _parse_table(family: str, table: Table, faults: list[str]) -> Iterator[Chain]:
    is_default = table.name == "filter"
    command = COMMANDS[family] if is_default else f"{COMMANDS[family]} -t {table.name}"
    prefix = "" if is_default else f"{table.name}_"
    # The number keeps apart names that differ only in odd characters, and none can be a keyword of nft's.
    user_chains = {
        name: f"{prefix}user{index}_{re.sub(r'[^A-Za-z0-9]', '_', name)}"
        for index, name in enumerate((name for name, policy in table.policies.items() if policy == "-"), 1)
    }
    for name in {**table.policies, **table.rules}:
        if name not in table.policies or (name in user_chains) == (name in _BUILT_IN[table.name]):
            faults.append(f"{command} chain {name} (neither built in nor a user chain)")
        place = f"{command} -A {name}"
        rules: list[Rule] = []
        for origin in (Origin(place, number, text) for number, text in enumerate(table.rules.get(name, []), 1)):
            try:
                rules += _parse_rule(origin, family, table.name, user_chains)
            except Untranslatable as part:
                faults.append(f"{origin} (because of {part})")
        if name in user_chains:
            yield Chain(user_chains[name], tuple(rules), table.name)
        else:
            yield Chain(prefix + name, tuple(rules), table.name, name.lower(), table.policies.get(name, "").lower())


def _parse_rule(origin: Origin, family: str, table: str, user_chains: Mapping[str, str]) -> Iterator[Rule]:
    """More than one where the rule holds an either-or."""
    parsed = parse_rule(origin.text, family, user_chains)
    verdict, origins = parsed.verdict, (origin._replace(comments=parsed.comments) if parsed.comments else origin,)
    if verdict.only_in_table not in ("", table):
        raise Untranslatable("its table")
    if verdict.calls:
        verdict = verdict._replace(argument=user_chains[verdict.argument])
    owner = f"{origin.place} {origin.number}"
    for matches in parsed.alternatives:
        own = (match._replace(owner=owner) if match.has_memory else match for match in matches)
        yield Rule(tuple(own), verdict, parsed.protocol, origins)
