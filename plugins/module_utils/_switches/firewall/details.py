"""For the reviewer: how many rules a change concerns, and the known differences that apply to those rules. Pure."""

from __future__ import annotations

import re
from typing import Iterator

from ..._system.netfilter.reader import BACKENDS
from . import rulesets
from .rulesets import Rulesets


def counts(rules: Rulesets) -> list[str]:
    return [
        f"Before the change, {command} has {table.rule_count} rules in the table {name}."
        for command, tables in rules.items()
        for name, table in tables.items()
    ]


def of_translation(rules: Rulesets, script: str) -> Iterator[str]:
    labelled = len(re.findall(r' comment "rules? \d', script))
    yield f"In nftables, {labelled} rules stand for them."
    texts = {
        command: "\n".join(rule for table in tables.values() for chain in table.rules.values() for rule in chain)
        for command, tables in rules.items()
    }
    every = "\n".join(texts.values())
    if "-m limit " in every:
        yield "A limit refills smoothly, so a high rate with a small burst lets more through, up to the rate written."
    if re.search(r"-m (tcp|udp|multiport) ", every):
        yield "A packet that ends inside its TCP or UDP header goes on to the next rule. iptables drops it."
    if any("-m tcp " in texts[command] and not rulesets.need_tracking({command: rules[command]}) for command in rules):
        yield "A TCP fragment at offset 1 goes on to the next rule. iptables drops it."
    legacy_ipv6 = [name for name in rules if (BACKENDS[name].family, BACKENDS[name].kind) == ("ip6", "legacy")]
    if any("-p " in texts[command] for command in legacy_ipv6):
        yield "An IPv6 packet with an IPsec authentication header (AH) matches no rule for TCP, UDP or ICMPv6."
