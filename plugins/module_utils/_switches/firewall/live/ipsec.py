"""Legacy ip6tables looks past an authentication header (AH) for the protocol. nftables stops at it, in both forms."""

from __future__ import annotations

from typing import Iterator

from ...._core.errors import Refusal, listed
from ...._system.netfilter import iptables_parser, rule_parser, rulesets
from ...._system.netfilter.filters import Filters
from ...._system.netfilter.rulesets import Rulesets
from ...._system.netfilter.walk import Packet
from .forwarding import Forwarding

_LEGACY = "ip6tables-legacy"
DIFFERENCE = "An IPv6 packet with an IPsec authentication header (AH) matches no rule for TCP, UDP or ICMPv6."
_WATCHING = ("", "LOG", "NFLOG", "TCPMSS")


def differs(rules: Rulesets) -> bool:
    return any(rulesets.having({_LEGACY: rules.get(_LEGACY, {})}, {"-p": ".+"}))


def require_same_fate(rules: Rulesets, in_use: bool, now: Forwarding) -> None:
    """A host without AH discards such a packet if it is its own, so then only those that it routes matter."""
    way_out = "Keep legacy iptables, and leave netfilter out for this host."
    if in_use and differs(rules):
        raise Refusal(
            f"This host uses AH over IPv6, and its rules would no longer see the ports. {DIFFERENCE} {way_out}"
        )
    forwards = now.on_now("ip6") or now.on_at_boot("ip6")
    evaded = list(_evaded(rules, ("PREROUTING", "FORWARD", "POSTROUTING") if forwards else ("FORWARD",)))
    if evaded and Filters({_LEGACY: rules[_LEGACY]}).fate(Packet("ip6", "forward", "ah")).may_pass:
        raise Refusal(
            f"Outside legacy iptables, a sender could get routed packets past these rules: {listed(evaded, '; ')}. "
            f"{DIFFERENCE} Let FORWARD accept only by protocol, and drop the rest. Otherwise: {way_out}"
        )


def _evaded(rules: Rulesets, hooks: tuple[str, ...]) -> Iterator[str]:
    """The rules that hold a packet back by its protocol."""
    for table in (table for table in rules.get(_LEGACY, {}).values() if table.name != "nat"):
        chains = {chain for hook in hooks for chain in (hook, *iptables_parser.chains_behind(table, hook))}
        for chain in sorted(chains):
            yield from (f"-t {table.name} -A {chain} {one}" for one in table.rules.get(chain, []) if _holds_back(one))


def _holds_back(text: str) -> bool:
    rule = rule_parser.parse(text)
    harmless = {False: (*_WATCHING, "ACCEPT"), True: (*_WATCHING, "DROP", "REJECT")}
    return any(one.name == "-p" and rule.target not in harmless[one.negated] for one in rule.matches)
