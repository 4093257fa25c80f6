"""Folds runs of rules that differ only in one address into a single lookup."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby
from typing import Iterable, Iterator, Sequence

from .model import Chain, Match, Rule, merged

# A packet meets at most one of these in a chain. It can come back from a jump, and be counted twice.
_FINAL = ("accept", "drop", "reject", "return", "goto")


def optimise(chain: Chain) -> Chain:
    return replace(chain, rules=tuple(_fold("daddr", _fold("saddr", chain.rules))))


def _fold(field: str, rules: Iterable[Rule]) -> Iterator[Rule]:
    for key, run in groupby(rules, lambda rule: _all_but(field, rule)):
        members = list(run)
        if key is None or len(members) == 1:
            yield from members
        else:
            yield _join(field, members)


def _all_but(field: str, rule: Rule) -> object:
    """What must be equal within a run; None for a rule that joins none."""
    addresses = [match for match in rule.matches if match.field == field]
    if len(addresses) != 1 or addresses[0].negated or rule.verdict.kind not in _FINAL:
        return None
    return rule.verdict, [match for match in rule.matches if match.field != field]


def _join(field: str, run: Sequence[Rule]) -> Rule:
    intervals = merged(one for rule in run for match in rule.matches if match.field == field for one in match.intervals)
    return Rule(
        tuple(Match(field, intervals=intervals) if match.field == field else match for match in run[0].matches),
        run[0].verdict,
        tuple(dict.fromkeys(comment for rule in run for comment in rule.comments)),
        (run[0].numbers[0], run[-1].numbers[1]),
    )
