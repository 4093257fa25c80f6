"""For the reviewer: how many rules a change concerns, and the known differences that apply to those rules. Pure."""

from __future__ import annotations

from typing import Iterator

from ..._nft.compiler import Compiled
from ..._system.netfilter import rulesets
from ..._system.netfilter.rulesets import Rulesets
from .live import ipsec


def counts(rules: Rulesets) -> list[str]:
    return [
        f"Before the change, {command} has {table.rule_count} rules in the table {name}."
        for command, tables in rules.items()
        for name, table in tables.items()
    ]


def given_up(rules: Rulesets, compiled: Compiled) -> list[str]:
    """By a translation."""
    differences = [*_unusual_packets(rules), *compiled.approximations, *compiled.gives_up]
    return [
        "iptables no longer shows or changes the rules, nor counts hits: an ACCEPT that it adds later opens nothing.",
        *(differences or ["The same packets pass."]),
    ]


def _unusual_packets(rules: Rulesets) -> Iterator[str]:
    if any(rulesets.having(rules, {"-m": "tcp|udp|multiport"})):
        yield "A packet that ends inside its TCP or UDP header goes on to the next rule. iptables drops it."
    families = ({command: tables} for command, tables in rules.items())
    if any(any(rulesets.having(one, {"-m": "tcp"})) and not rulesets.need_tracking(one) for one in families):
        yield "A TCP fragment at offset 1 goes on to the next rule. iptables drops it."
    if ipsec.differs(rules):
        yield ipsec.DIFFERENCE
