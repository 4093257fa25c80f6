"""Questions about iptables rules that need no translation."""

from __future__ import annotations

import hashlib
import re
from dataclasses import replace
from itertools import groupby
from typing import Callable, Iterable, Iterator, Mapping

from . import dump
from .dump import BACKENDS, Backend
from .rule_parser import parse, spelled_options

# By the back end's command, or by family.
Rulesets = Mapping[str, dump.Tables]


def same(one: dump.Table | None, other: dump.Table | None) -> bool:
    """Whether two tables hold the same rules, though the two back ends print a rule's options in different orders."""
    return one == other or (one is not None and other is not None and _essence(one) == _essence(other))


def all_same(one: dump.Tables, other: dump.Tables) -> bool:
    return all(same(one.get(name), other.get(name)) for name in {*one, *other})


def key(rule: str) -> tuple[str, ...]:
    """Equal for one rule as either back end prints it."""
    return tuple(sorted(option for option in spelled_options(rule) if option not in ("-m tcp", "-m udp")))


def lacking(wanted: dump.Tables, held: dump.Tables) -> list[str]:
    """The rules and DROP policies of the first that the second has not, whatever their order and comments."""
    missing = []
    for name, table in wanted.items():
        present, absent = held.get(name, dump.Table(name)), dump.Table(name)
        absent.policies = {one: policy for one, policy in table.policies.items() if present.policies.get(one) != policy}
        for chain, rules in table.rules.items():
            texts = set(present.rules.get(chain, []))
            unmatched = [rule for rule in rules if rule not in texts]
            effects = set(map(_effect, texts)) if unmatched else set()
            absent.rules[chain] = [rule for rule in unmatched if _effect(rule) not in effects]
        missing += [line if name == "filter" else f"-t {name} {line}" for line in lines(absent)]
    return missing


def shared(one: dump.Tables, other: dump.Tables) -> dump.Tables:
    """The second's chains and policies, with those of its rules that the first has too, as the first spells them."""

    def common(ours: dump.Table, theirs: dump.Table) -> dump.Table:
        effects = {(chain, _effect(rule)) for chain, rule in theirs.entries()}
        return replace(ours.keeping(lambda chain, rule: (chain, _effect(rule)) in effects), policies=theirs.policies)

    return busy(common(one[name], table) for name, table in other.items() if name in one)


def respelt(one: dump.Tables, other: dump.Tables) -> dump.Tables:
    """The first, with the second's spelling and comment for each rule that both have."""
    tables = {}
    for name, table in one.items():
        theirs, chains = other.get(name, dump.Table(name)).rules, {}
        for chain, rules in table.rules.items():
            texts = set(theirs.get(chain, []))
            spellings = {_effect(rule): rule for rule in theirs.get(chain, [])}
            chains[chain] = [rule if rule in texts else spellings.get(_effect(rule), rule) for rule in rules]
        tables[name] = dump.Table(name, table.policies, chains)
    return tables


def reordered(one: dump.Tables, other: dump.Tables) -> list[str]:
    """Of two that lack nothing of each other: the chains in which a rule has passed one with another target."""
    return [
        chain
        for name, table in one.items()
        for chain, rules in table.rules.items()
        if (theirs := other[name].rules[chain]) != rules and _runs(theirs) != _runs(rules)
    ]


def lines(table: dump.Table) -> list[str]:
    """Its DROP policies and its rules, as `iptables -S` prints them."""
    policies = [f"-P {chain} DROP" for chain, policy in table.policies.items() if policy == "DROP"]
    return policies + [f"-A {chain} {rule}".rstrip() for chain, rule in table.entries()]


def blocks(tables: dump.Tables) -> dump.Tables:
    """What stops or alters packets: all but the rules that accept."""
    return busy(table.keeping(lambda _, rule: parse(rule).target != "ACCEPT") for table in tables.values())


def busy(tables: Iterable[dump.Table]) -> dump.Tables:
    return {table.name: table for table in tables if not table.is_idle}


def mapped(rulesets: Rulesets, change: Callable[[str, dump.Table], dump.Table | None]) -> dict[str, dump.Tables]:
    """Each table as the function makes it from its command and itself, without what then does nothing."""
    made = {its: busy(filter(None, (change(its, one) for one in tables.values()))) for its, tables in rulesets.items()}
    return {command: tables for command, tables in made.items() if tables}


def tables_in(rulesets: Rulesets) -> Iterator[dump.Table]:
    return (table for tables in rulesets.values() for table in tables.values())


def entries(rulesets: Rulesets) -> Iterator[tuple[str, str, str, str]]:
    """Each rule, behind its command, its table and its chain."""
    return ((its, one.name, *entry) for its in rulesets for one in rulesets[its].values() for entry in one.entries())


def of_family(rulesets: Rulesets, family: str) -> dump.Tables:
    """Of both back ends, where both have rules."""
    commands = sorted(command for command in rulesets if BACKENDS[command].family == family)
    return {name: table for command in commands for name, table in rulesets[command].items()}


def digest(tables: dump.Tables) -> str:
    essences = sorted((name, _essence(table)) for name, table in tables.items())
    return hashlib.sha256(ascii(essences).encode()).hexdigest()


def on_nft(rulesets: Rulesets) -> dict[str, dump.Tables]:
    """The same rules, under the nft back end's commands."""
    return {Backend(BACKENDS[command].family, "nft").command: tables for command, tables in rulesets.items()}


def having(rulesets: Rulesets, wanted: Mapping[str, str], negated: bool | None = None) -> Iterator[str]:
    """The rules, as commands, that have each of these options with a value that fits its pattern."""
    # Most rules of a long list need not be parsed.
    may_fit = re.compile(next(iter(wanted.values()))).search
    return (
        f"{source} -t {table} -A {chain} {text}"
        for source, table, chain, text in entries(rulesets)
        if may_fit(text) and all(parse(text).has(name, pattern, negated) for name, pattern in wanted.items())
    )


def forwarded_ports(rulesets: Rulesets) -> list[int]:
    """The ports that NAT may send elsewhere. Of a range, the first."""
    rules = [parse(rule) for dummy, table, dummy, rule in entries(rulesets) if table == "nat"]
    options = [one for rule in rules for one in rule.matches if one.name in ("--dport", "--dports") and not one.negated]
    return sorted({int(port) for one in options for port in re.findall(r"(?<![:\d])\d+", one.value)})


def need_tracking(rulesets: Rulesets) -> bool:
    return (
        any("nat" in tables for tables in rulesets.values())
        or any(having(rulesets, {"-m": "conntrack|state|connmark|connlimit|connbytes|connlabel|helper"}))
        or any(having(rulesets, {"-j": r"CONN\w+"}))
        or set(having(rulesets, {"-j": "CT"})) != set(having(rulesets, {"-j": "CT", "--notrack": ""}))
    )


def _essence(table: dump.Table) -> list[tuple[str, str, list[list[str]]]]:
    """Without what does nothing: built-in chains that only accept, and the name of a protocol's match."""
    return [
        (chain, policy, [list(key(rule)) for rule in table.rules.get(chain, [])])
        for chain, policy in sorted({**dict.fromkeys(table.rules, "ACCEPT"), **table.policies}.items())
        if policy != "ACCEPT" or chain in table.rules
    ]


def _runs(rules: list[str]) -> list[set[tuple[str, ...]]]:
    """A rule that repeats an earlier one does not count."""
    targets = {_effect(rule): parse(rule).target for rule in rules}
    return [set(run) for dummy, run in groupby(targets, targets.get)]


def _effect(rule: str) -> tuple[str, ...]:
    return tuple(option for option in key(rule) if option != "-m comment" and not option.startswith("--comment "))
