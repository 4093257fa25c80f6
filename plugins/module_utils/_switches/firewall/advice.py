"""Which states could make this host faster, judged by its rules."""

from __future__ import annotations

from itertools import groupby
from typing import Sequence, TypeVar

from ..._core.plan import Request
from ..._system.netfilter import rulesets
from ..._system.netfilter.lengths import local_rules
from ..._system.netfilter.rule_parser import Rule
from . import owners
from .managers import bans
from .observe import Observed

Mark = TypeVar("Mark")
# Rules that every packet passes, and rules that only a connection's first packet does. Either costs about 5%.
LONG_FOR_EACH_PACKET, LONG_FOR_EACH_CONNECTION = 300, 1000
_VERDICTS = ("ACCEPT", "DROP", "REJECT", "RETURN")
# What a set can hold.
_FOLDING = ("-s", "-d", "--sport", "--dport", "--sports", "--dports", "--src-range", "--dst-range")


def suggest(observed: Observed, _asked: Request) -> list[Request]:
    """The safest first. iptables_nft is never among them, because it is no faster."""
    tables = list(rulesets.tables_in(observed.live.iptables))
    walks = [list(local_rules(table)) for table in map(bans.removed_from, tables) if table]
    requests = [Request("nftables")] if any(_is_long(folded_away(walk)) for walk in walks) else []
    if any(_is_long([early for dummy, early in local_rules(table)]) for table in tables) or would_stop_tracking(
        observed
    ):
        requests.append(removal(observed))
    return requests


def removal(observed: Observed) -> Request:
    return Request("disabled", {"accept": ["native_firewall"]} if _is_native(observed) else {})


def would_stop_tracking(observed: Observed) -> bool:
    live = observed.live
    tracking = [str(table) for table in live.native or [] if table.tracks]
    staying = set(tracking) & set(live.others or [])
    for one in observed.managers.values():
        staying -= set(one.tables if one.running else ())
    return bool(tracking or rulesets.need_tracking(live.iptables)) and not staying


def _is_native(observed: Observed) -> bool:
    service = observed.managers.get(owners.NFTABLES)
    return any(service and table.tracks and str(table) in service.tables for table in observed.live.native or [])


def folded_away(walk: Sequence[tuple[Rule, Mark]]) -> list[Mark]:
    """The marks of those rules that would join the one before them in a set."""
    runs = (list(run) for dummy, run in groupby(walk, key=lambda step: _shape(step[0])))
    return [mark for run in runs if run[0][0].target in _VERDICTS for dummy, mark in run[1:]]


def _shape(rule: Rule) -> list[object]:
    return [one.name if one.name in _FOLDING and not one.negated else one for one in rule.options if not one.is_comment]


def _is_long(early: list[bool]) -> bool:
    return sum(early) >= LONG_FOR_EACH_PACKET or len(early) >= LONG_FOR_EACH_CONNECTION
