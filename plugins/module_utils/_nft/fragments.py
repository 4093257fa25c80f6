"""A fragment other than the first has no ports, so iptables lets it meet no rule that asks for one.

nftables reads whatever bytes lie there instead. Such fragments therefore get chains without those rules.
"""

from __future__ import annotations

from typing import Sequence

from .extensions.ip_matches import Fragment
from .model import Chain, Match, Rule, uses_tracking
from .specialise import Specialiser

# IPv4 is reassembled before the input hook, and a host's own packets are cut up after the last one.
_HOOKS = {"ip": ("prerouting", "forward", "postrouting"), "ip6": ("prerouting", "input", "forward", "postrouting")}


def divert(family: str, chains: Sequence[Chain]) -> list[Chain]:
    if uses_tracking(chains):
        return list(chains)
    specialiser = Specialiser(chains)
    diversions = {
        chain.name: Rule((Fragment(),), specialiser.copy(chain, "fragments", _knows), note="later fragments")
        for chain in chains
        if chain.hook in _HOOKS[family]
        and any(match.needs_header for rule in specialiser.met(chain, lambda _: None) for match in rule.matches)
    }
    return [
        *(one._replace(rules=(diversions[one.name], *one.rules)) if one.name in diversions else one for one in chains),
        *specialiser.reached(rule.verdict for rule in diversions.values()),
    ]


def _knows(match: Match) -> bool | None:
    if isinstance(match, Fragment):
        return not match.negated
    return False if match.needs_header else None
