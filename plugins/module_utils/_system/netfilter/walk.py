"""Follows a packet through chains of rules, where only a part of the packet is known. Pure."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass
from typing import Callable, Iterable, NamedTuple, Optional

# Whether a rule matches: None where that depends on what we do not know, such as the sender.
Match = Optional[bool]
ACCEPT, DROP, RETURN, JUMP, GOTO, UNKNOWN = "accept", "drop", "return", "jump", "goto", "unknown"
PROTOCOL_NUMBERS = {"tcp": "6", "udp": "17", "sctp": "132"}


@dataclass(frozen=True)
class Packet:
    """One between this host and another."""

    family: str
    # input, output or forward.
    hook: str
    protocol: str
    destination_port: int | None = None
    source_port: int | None = None
    is_reply: bool = False
    # The host's interface to the outside.
    interface: str | None = None

    @property
    def state(self) -> str:
        return "established" if self.is_reply else "new"

    @property
    def tcp_flags(self) -> set[str]:
        return {"syn", "ack"} if self.is_reply else {"syn"}

    def comes_through(self, name: str, incoming: bool, wildcard: str) -> Match:
        if name == "lo":
            return False
        if self.interface is None or incoming == (self.hook == "output"):
            return None
        return self.interface.startswith(name[:-1]) if name.endswith(wildcard) else self.interface == name


class Rule(NamedTuple):
    match: Match
    verdict: str
    # For messages.
    text: str
    target: str = ""


@dataclass(frozen=True)
class Fate:
    may_pass: bool = True
    # The first thing that may stop it.
    obstacle: str | None = None

    @property
    def is_open(self) -> bool:
        return self.obstacle is None


def all_of(matches: Iterable[Match]) -> Match:
    found = set(matches)
    return False if False in found else None if None in found else True


def any_of(matches: Iterable[Match]) -> Match:
    return negated(all_of(map(negated, matches)))


def negated(match: Match) -> Match:
    return None if match is None else not match


def has_address_in(network: str) -> Match:
    """Any address may be the packet's, but for those that no connection between two hosts has."""
    try:
        parsed = ipaddress.ip_network(network, strict=False)
    except ValueError:
        return None
    return True if parsed.prefixlen == 0 else False if parsed.is_loopback or parsed.is_multicast else None


def in_series(fates: Iterable[Fate]) -> Fate:
    """Of a packet that must pass them all."""
    every = sorted(fates, key=lambda fate: (fate.may_pass, fate.is_open))
    return every[0] if every else Fate()


def side_by_side(fates: Iterable[Fate]) -> Fate:
    """Of a packet that takes any one of these ways."""
    every = list(fates)
    return Fate(any(fate.may_pass for fate in every), in_series(every).obstacle)


def follow(rules_of: Callable[[str], Iterable[Rule]], start: str, dropping_policy: str | None) -> Fate:
    """`dropping_policy` is the policy's text, where the chain drops what no rule decides."""
    known: dict[str, dict[str, str]] = {}

    def ends_of(chain: str) -> dict[str, str]:
        """Each way in which the packet may leave the chain, with the first rule that leads there."""
        if chain not in known:
            # The kernel allows no loop, but what it printed may have changed meanwhile.
            known[chain] = {ACCEPT: chain, DROP: chain}
            known[chain] = _ends(rules_of(chain), ends_of)
        return known[chain]

    ends = dict(ends_of(start))
    if RETURN in ends:
        ends.setdefault(DROP if dropping_policy else ACCEPT, dropping_policy or "")
    return Fate(ACCEPT in ends, ends.get(DROP))


def _ends(rules: Iterable[Rule], ends_of: Callable[[str], dict[str, str]]) -> dict[str, str]:
    ends: dict[str, str] = {}
    for rule in rules:
        if rule.match is False:
            continue
        if rule.verdict in (JUMP, GOTO):
            own = dict(ends_of(rule.target))
        else:
            own = dict.fromkeys((ACCEPT, DROP) if rule.verdict == UNKNOWN else (rule.verdict,), rule.text)
        goes_on = rule.verdict == JUMP and own.pop(RETURN, None) is not None
        ends = {**own, **ends}
        if rule.match and not goes_on:
            return ends
    return {RETURN: "", **ends}
