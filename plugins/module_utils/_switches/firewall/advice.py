"""Which states could make this host faster, judged by its rules."""

from __future__ import annotations

from itertools import groupby
from typing import Iterator

from ..._core.plan import Request
from ..._system.netfilter import rulesets
from ..._system.netfilter.dump import Table
from ..._system.netfilter.rule_parser import Rule, parse
from . import owners
from .managers import bans
from .observe import Observed

# Rules that every packet passes, and rules that only a connection's first packet does. Either costs about 5%.
LONG_FOR_EACH_PACKET, LONG_FOR_EACH_CONNECTION = 300, 1000
_VERDICTS = ("ACCEPT", "DROP", "REJECT", "RETURN")
# What a set can hold.
_FOLDING = ("-s", "-d", "--sport", "--dport", "--sports", "--dports", "--src-range", "--dst-range")


def suggest(observed: Observed, _asked: Request) -> list[Request]:
    """The safest first. iptables_nft is never among them, because it is no faster."""
    tables = list(rulesets.tables_in(observed.live.iptables))
    walks = [list(_walk(table)) for table in map(bans.removed_from, tables) if table]
    requests = [Request("nftables")] if any(_is_long(_folded_away(walk)) for walk in walks) else []
    if any(_is_long([early for dummy, early in _walk(table)]) for table in tables) or _would_stop_tracking(observed):
        requests.append(Request("disabled", {"accept": ["native_firewall"]} if _is_native(observed) else {}))
    return requests


def _would_stop_tracking(observed: Observed) -> bool:
    live = observed.live
    tracking = [str(table) for table in live.native or [] if table.tracks]
    staying = set(tracking) & set(live.others or [])
    for one in observed.managers.values():
        staying -= set(one.tables if one.running else ())
    return bool(tracking or rulesets.need_tracking(live.iptables)) and not staying


def _is_native(observed: Observed) -> bool:
    service = observed.managers.get(owners.NFTABLES)
    return any(service and table.tracks and str(table) in service.tables for table in observed.live.native or [])


def _walk(table: Table) -> Iterator[tuple[Rule, bool]]:
    """The rules in the order of a packet to or from the host, each with whether established ones still meet it."""
    seen = set()
    for start in (chain for chain in table.base_policies if chain != "FORWARD"):
        # Only a connection's first packet passes the nat table.
        is_early, stack = table.name != "nat", [map(parse, table.rules.get(start, []))]
        while stack:
            rule = next(stack[-1], None)
            if rule is None:
                stack.pop()
                continue
            yield rule, is_early
            is_early = is_early and not _admits_established(rule)
            if table.policies.get(rule.target) == "-" and rule.target not in seen:
                seen.add(rule.target)
                stack.append(map(parse, table.rules.get(rule.target, [])))


def _admits_established(rule: Rule) -> bool:
    names = ("--ctstate", "--state")
    return rule.target == "ACCEPT" and any(rule.has(name, ".*ESTABLISHED.*", negated=False) for name in names)


def _folded_away(walk: list[tuple[Rule, bool]]) -> list[bool]:
    runs = (list(run) for dummy, run in groupby(walk, key=lambda step: _shape(step[0])))
    return [early for run in runs if run[0][0].target in _VERDICTS for dummy, early in run[1:]]


def _shape(rule: Rule) -> list[object]:
    return [one.name if one.name in _FOLDING and not one.negated else one for one in rule.options if not one.is_comment]


def _is_long(early: list[bool]) -> bool:
    return sum(early) >= LONG_FOR_EACH_PACKET or len(early) >= LONG_FOR_EACH_CONNECTION
