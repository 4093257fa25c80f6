"""The ports of a container that its engine keeps from the network, and that the host's network does not."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..netfilter.walk import Packet
from ..network.socket_parser import WILDCARDS, Listener, family_of
from .model import Binding
from .sockets import STARTING_SECONDS, HostNetwork, Inside


class HiddenPort(NamedTuple):
    # The start of a sentence.
    subject: str
    # Those that could not reach it.
    packets: list[Packet]
    # Those of the host's addresses on which it was published.
    addresses: list[str]

    @property
    def closings(self) -> list[list[Any]]:
        """As the journal has them."""
        return [
            [
                one.family,
                one.protocol,
                one.destination_port,
                [to for to in self.addresses if family_of(to) == one.family],
            ]
            for one in self.packets
        ]

    def is_among(self, closings: Sequence[Sequence[Any]]) -> bool:
        return all(one in closings for one in self.closings)


def hidden_ports(
    container: str, bindings: Sequence[Binding], listeners: Sequence[Listener], has_ipv6: bool
) -> list[HiddenPort]:
    """Each that listens on addresses where it was not published. One that was published is meant to listen."""
    published: dict[str, list[str]] = {}
    for one in bindings:
        published.setdefault(one.name, []).append(one.address)
    listening = {one.name for one in listeners}
    awaited = [
        Listener(one.protocol, "0.0.0.0", one.port)
        for one in bindings
        if one.name not in listening and set(WILDCARDS).isdisjoint(published[one.name])
    ]
    found: dict[str, HiddenPort] = {}
    for listener in (one for one in (*listeners, *awaited) if not one.is_local):
        addresses = published.get(listener.name, [])
        how = f"published only on {', '.join(addresses)}" if addresses else "not published"
        public = {family_of(address) for address in addresses if address in WILDCARDS}
        for family in listener.families:
            if family not in public and (family == "ip" or has_ipv6):
                packet = Packet(family, "input", listener.protocol, listener.port)
                subject = f"Port {listener.name} of {container}, which was {how},"
                outer = [
                    one for one in addresses if one not in WILDCARDS and not listener._replace(address=one).is_local
                ]
                found.setdefault(subject, HiddenPort(subject, [], outer)).packets.append(packet)
    return list(found.values())


def bindings_in(journalled: Mapping[str, Any]) -> list[Binding]:
    return [Binding(*one) for one in journalled["ports"]]


def listeners_of(journalled: Mapping[str, Any], inside: Inside | None, host: HostNetwork) -> list[Listener]:
    """Of a moved container. What it had before counts until it has started. No process holds a tunnel's socket."""
    earlier = [Listener(*one) for one in journalled["listeners"]]
    if inside is None:
        return earlier
    own, on_host = {one.name for one in inside.listeners}, {one[:3] for one in host.listeners if one.protocol == "udp"}
    is_starting = inside.age_seconds < STARTING_SECONDS
    return [*inside.listeners, *(one for one in earlier if one.name not in own and (is_starting or one[:3] in on_host))]
