"""iptables to nftables: parse, optimise, emit. All of the rules, or none."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, Sequence

from .._core.errors import Refusal, listed
from .dump import Table, Tables
from .emit import emit
from .model import Chain
from .optimise import optimise
from .rule_parser import Untranslatable, parse_rule

COMMANDS = {"ip": "iptables", "ip6": "ip6tables"}
_BUILT_IN = ("INPUT", "FORWARD", "OUTPUT")


@dataclass(frozen=True)
class Compiled:
    script: str
    # By family, the digest of the outline that the loaded table has.
    digests: dict[str, str]
    # Plain sentences: what no longer behaves as it did, and what the user should know.
    gives_up: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def compile_rules(families: Mapping[str, Tables], untracked_ports: Sequence[int] = ()) -> Compiled:
    if untracked_ports:
        raise Refusal("untracked_ports is not supported yet.")
    faults: list[str] = []
    chains = {family: _parse_family(family, tables, faults) for family, tables in sorted(families.items()) if tables}
    if faults:
        raise Refusal(
            f"Nothing was migrated, because these rules cannot be translated exactly: {listed(faults, '; ', 50)}. "
            "Rewrite them with what the netfilter manual page lists, or leave this firewall on iptables."
        )
    emitted = {family: emit(family, [optimise(chain) for chain in parsed]) for family, parsed in chains.items()}
    return Compiled(
        "".join(script for script, _ in emitted.values()),
        {family: outline.digest() for family, (_, outline) in emitted.items()},
    )


def _parse_family(family: str, tables: Tables, faults: list[str]) -> list[Chain]:
    for table in tables.values():
        if table.name != "filter":
            lines = [f"-A {chain} {rule}" for chain, rules in table.rules.items() for rule in rules]
            lines += [f"-P {chain} DROP" for chain, policy in table.policies.items() if policy == "DROP"]
            faults += [f"{COMMANDS[family]} -t {table.name} {line} (not in the filter table)" for line in lines]
    return _parse_filter(family, tables["filter"], faults) if "filter" in tables else []


def _parse_filter(family: str, table: Table, faults: list[str]) -> list[Chain]:
    user_chains = {chain for chain, policy in table.policies.items() if policy == "-"}
    chains = []
    for name in {**table.policies, **table.rules}:
        if name not in table.policies or (name in user_chains) == (name in _BUILT_IN):
            faults.append(f"{COMMANDS[family]} chain {name} (neither built in nor a user chain)")
        rules = []
        for number, text in enumerate(table.rules.get(name, []), 1):
            try:
                rules.append(parse_rule(text, family, user_chains, number))
            except Untranslatable as part:
                faults.append(f"{COMMANDS[family]} -A {name} {text} (because of {part})")
        chains.append(Chain(name, None if name in user_chains else table.policies.get(name), tuple(rules)))
    return chains
