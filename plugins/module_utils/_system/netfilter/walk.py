"""Follows a packet through chains of rules, where only a part of the packet is known. Pure."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass
from typing import Callable, Dict, Iterable, NamedTuple, Optional, Tuple

from .docker import ENGINE_INTERFACE

# Whether a rule matches: None where that depends on what we do not know, such as the sender.
Match = Optional[bool]
# Rules in their order, each as the text of the base chain's rule that leads to it, and its own.
Met = Dict[Tuple[str, str], None]
ACCEPT, DROP, RETURN, JUMP, GOTO, UNKNOWN = "accept", "drop", "return", "jump", "goto", "unknown"
# It decides nothing, and may choose the packet's route.
MARK = "mark"
# Stands for every hook that sees a container's frames on its bridge and its veth pair.
LINK = "link"
PROTOCOL_NUMBERS = {"tcp": "6", "udp": "17", "sctp": "132", "icmp": "1"}


class Guest(NamedTuple):
    """A container, on one of its bridges."""

    bridge: str
    # Or a subnet, for any container in that.
    address: str | None = None


@dataclass(frozen=True)
class Packet:
    """One between this host, or a container on it, and another host. Or one between those two."""

    family: str
    hook: str
    protocol: str
    destination_port: int | None = None
    source_port: int | None = None
    is_reply: bool = False
    # The host's interface to the outside.
    interface: str | None = None
    # The first two are both set for one between neighbours. The last is a container that it is neither from nor for.
    sender: Guest | None = None
    receiver: Guest | None = None
    stranger_to: Guest | None = None
    # Whether it is sent in that container's place, and not received.
    replaces_sender: bool = False
    # Whether its connection came through a published port.
    is_translated: bool = False
    # Whether it crosses none of the container engine's interfaces.
    avoids_engine: bool = False
    # Of one in the middle of a connection that was not tracked so far, the state that the kernel gives it.
    picked_up_as: str = ""

    @property
    def state(self) -> str:
        return self.picked_up_as or ("established" if self.is_reply else "new")

    @property
    def had_dnat(self) -> bool:
        return self.is_translated and not self.stranger_to

    @property
    def awaits_dnat(self) -> bool:
        """One from outside gets the container's address only within this hook."""
        return self.hook == "prerouting" and bool(self.receiver) and not self.sender

    @property
    def meets_nat(self) -> bool:
        """Only for a container's is that judged. One for a published port has been through it on its way in."""
        is_judged = self.sender or self.receiver or self.stranger_to
        return bool(is_judged) and not self.is_reply and not (self.is_translated and self.hook == "prerouting")

    @property
    def is_for_the_host(self) -> Match:
        return True if self.hook == "input" else False if self.sender or self.receiver else None

    @property
    def tcp_flags(self) -> set[str]:
        return {"ack"} if self.picked_up_as else {"syn", "ack"} if self.is_reply else {"syn"}

    def comes_through(self, name: str, incoming: bool, wildcard: str) -> Match:
        def fits(interface: str) -> bool:
            return interface.startswith(name[:-1]) if name.endswith(wildcard) else interface == name

        guest = self.sender if incoming else self.receiver
        if self.hook == LINK:
            is_near = name.startswith("veth") or name.endswith(wildcard) or (guest and fits(guest.bridge))
            return None if is_near else False
        if guest:
            return fits(guest.bridge)
        if self.avoids_engine and ENGINE_INTERFACE.fullmatch(name):
            return False
        is_outgoing = bool(self.sender) or (not self.receiver and self.hook in ("output", "postrouting"))
        if self.interface is not None and incoming != is_outgoing:
            return fits(self.interface)
        known = self.sender or self.receiver or self.stranger_to
        return False if name == "lo" or (known and fits(known.bridge) and name != wildcard) else None

    def has_address_in(self, network: str, source: bool) -> Match:
        """An unknown one may be any, but for those that no connection between two hosts has."""
        guest = self.sender if source else self.receiver
        # A rule that covers the container's address is taken to be meant for it, and not for who takes its place.
        replaced = self.stranger_to if source == self.replaces_sender else None
        try:
            parsed = ipaddress.ip_network(network, strict=False)
        except ValueError:
            return None
        if parsed.prefixlen == 0:
            return True
        if guest and guest.address:
            own = ipaddress.ip_network(guest.address, strict=False)
            return True if own[0] in parsed and own[-1] in parsed else None if own.overlaps(parsed) else False
        if self.interface == "lo":
            return ipaddress.ip_address("127.0.0.1" if self.family == "ip" else "::1") in parsed
        is_replaced = replaced and replaced.address and ipaddress.ip_address(replaced.address) in parsed
        return False if is_replaced or parsed.is_loopback or parsed.is_multicast else None


class Judged(NamedTuple):
    """A rule, as it treats one packet."""

    match: Match
    verdict: str
    # For messages.
    text: str
    target: str = ""


class Way(NamedTuple):
    """One base chain, with all that it leads to."""

    rules_of: Callable[[str], Iterable[Judged]]
    start: str
    # The policy's text, where the chain drops what no rule decides.
    dropping_policy: str | None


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


def in_series(fates: Iterable[Fate]) -> Fate:
    """Of a packet that must pass them all."""
    every = sorted(fates, key=lambda fate: (fate.may_pass, fate.is_open))
    return every[0] if every else Fate()


def side_by_side(fates: Iterable[Fate]) -> Fate:
    """Of a packet that takes any one of these ways."""
    every = list(fates)
    return Fate(any(fate.may_pass for fate in every), in_series(every).obstacle)


def follow(way: Way) -> Fate:
    rules_of, start, dropping_policy = way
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


def met(way: Way, marks: bool) -> Met:
    """All rules that may stop or divert the packet, or else all that may mark it."""
    rules_of, start, dropping_policy = way
    verdicts = (MARK,) if marks else (DROP, UNKNOWN)
    known: dict[str, tuple[Met, bool]] = {}

    def through(chain: str) -> tuple[Met, bool]:
        """With whether it may come back."""
        if chain not in known:
            found: Met = {}
            known[chain], returns = (found, True), False
            for rule in (one for one in rules_of(chain) if one.match is not False):
                inner, goes_on = through(rule.target) if rule.verdict in (JUMP, GOTO) else ({}, rule.verdict == MARK)
                found.update({(rule.text, text): None for dummy, text in inner})
                found.update({(rule.text, rule.text): None} if rule.verdict in verdicts else {})
                returns = returns or rule.verdict == RETURN or (rule.verdict == GOTO and goes_on)
                # What we do not know may be a target that lets the packet go on.
                if rule.match and rule.verdict != UNKNOWN and (rule.verdict == GOTO or not goes_on):
                    break
            else:
                returns = True
            known[chain] = found, returns
        return known[chain]

    found, returns = through(start)
    return {**found, (dropping_policy, dropping_policy): None} if returns and dropping_policy and not marks else found


def _ends(rules: Iterable[Judged], ends_of: Callable[[str], dict[str, str]]) -> dict[str, str]:
    ends: dict[str, str] = {}
    for rule in rules:
        if rule.match is False or rule.verdict == MARK:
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
