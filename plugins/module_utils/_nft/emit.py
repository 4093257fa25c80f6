"""The model to an nft script, in a table of our own name."""

from __future__ import annotations

import json
import re
from typing import Iterator, Sequence

from .._system.netfilter.outline import TABLE, Outline, removal
from .model import Chain, Declarations, Rule, rules_in

_MAX_LABEL = 128
# As legacy iptables has them. Our own exemptions come between the raw table and connection tracking.
_PRIORITIES = {"raw": -300, "untracked": -290, "mangle": -150, "filter": 0, "security": 50}
_NAT_PRIORITIES = {"prerouting": -100, "output": -100, "input": 100, "postrouting": 100}


def emit(family: str, chains: Sequence[Chain]) -> tuple[str, Outline]:
    """A script that replaces our table in one transaction, and what the kernel should then hold."""
    table = Declarations(family, (match for rule in rules_in(chains) for match in rule.matches if match.has_memory))
    body = [line for chain in chains if not _is_idle(chain) for line in _chain(chain, table)]
    lines = [f"table {family} {TABLE} {{", *(f"\t{line}" for line in [*table.lines, *body]), "}"]
    return removal(family) + "".join(f"{line}\n" for line in lines), table.outline


def _is_idle(chain: Chain) -> bool:
    """Such a chain would still cost a hook. Before Linux 4.18, though, replies need the empty NAT chains."""
    return not chain.rules and chain.policy == "accept" and chain.table != "nat"


def _chain(chain: Chain, table: Declarations) -> Iterator[str]:
    table.outline.policies[chain.name] = chain.policy or None
    yield f"chain {chain.name} {{"
    if chain.hook:
        yield f"\t{_hook(chain)}; policy {chain.policy};"
    for rule in chain.rules:
        label, holds_comments = _label(rule)
        table.outline.labels.setdefault(chain.name, []).append(label)
        if not holds_comments:
            yield from (f"\t# rule {one.number}: {json.dumps(one.text)}" for one in rule.origins if one.comments)
        words = filter(None, [match.text(rule, table) for match in rule.matches])
        yield "\t" + " ".join([*words, rule.verdict.text(table), f'comment "{label}"'])
    yield "}"


def _hook(chain: Chain) -> str:
    if chain.table == "nat":
        return f"type nat hook {chain.hook} priority {_NAT_PRIORITIES[chain.hook]}"
    # Only a route chain looks for a new route after the mark has changed.
    kind = "route" if (chain.table, chain.hook) == ("mangle", "output") else "filter"
    return f"type {kind} hook {chain.hook} priority {_PRIORITIES[chain.table]}"


def _label(rule: Rule) -> tuple[str, bool]:
    """Where the rule came from, with its comments if nft can hold them. nft has no way to escape a quote."""
    if rule.note:
        return rule.note, True
    first, last = rule.origins[0].number, rule.origins[-1].number
    numbers = f"rule {first}" if first == last else f"rules {first}-{last}"
    comments = dict.fromkeys(comment for origin in rule.origins for comment in origin.comments)
    label = f"{numbers}: {'; '.join(comments)}"
    fits = len(label) <= _MAX_LABEL and re.fullmatch(r'[^"\\$]*', label) and label.isascii() and label.isprintable()
    return (label, True) if comments and fits else (numbers, False)
