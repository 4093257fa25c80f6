"""The restrictions that a container's packets meet on its bridge, and would not meet on the host's network."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Mapping, Sequence

from ..._system.containers.model import Container, Network
from ..._system.netfilter.filters import Filters
from ..._system.netfilter.jails import ANYWHERE, Jails
from ..._system.netfilter.walk import LINK, Guest, Packet
from ..._system.network.socket_parser import family_of

# For the connections that a container opens.
_PROTOCOLS = ("tcp", "udp", "icmp")
# More than these are judged as any port.
_MOST_PORTS = 8
# For iptables, nftables and ufw.
_FORWARDING_WORDS = {"FORWARD", "forward", "route", ANYWHERE}


def lost_isolation(container: Container, networks: Mapping[str, Network]) -> list[str]:
    own = {name: networks.get(name, Network()) for name in container.networks}
    if not own or any(one.masquerades and not one.is_internal for one in own.values()):
        return []
    places = [
        f"the internal network {name}" if one.is_internal else f"the network {name}, which has no masquerading"
        for name, one in own.items()
    ]
    return [
        f"The container {container.name} is only on {' and '.join(places)}. On the host's network it reaches all that "
        "the host does, the Internet included."
    ]


def restrictions(
    container: Container, networks: Mapping[str, Network], filters: Filters, jails: Jails, owners_chains: Sequence[str]
) -> list[str]:
    found = [f"rules that cannot be read ({why})" for why in filters.unread]
    for family, guest in _guests(container, networks):
        for before, after in _crossings(container, family, guest):
            found += filters.lost(before, after)
        # Marks choose routes, as for a tunnel. Those that every packet gets stay.
        own = Packet(family, "prerouting", "tcp", sender=guest)
        found += filters.lost(own, _without(own), marks=True)
    places = {*_FORWARDING_WORDS, *owners_chains, *filters.forwarding_chains()}
    return list(dict.fromkeys([*found, *(jail for jail, words in jails.items() if words & places)]))


def _guests(container: Container, networks: Mapping[str, Network]) -> Iterator[tuple[str, Guest]]:
    """Without an IPv6 address, its IPv6 came through the engine's proxy and was never forwarded."""
    for name in container.networks:
        bridge = networks.get(name, Network()).bridge
        guests = [Guest(bridge, address) for address in container.addresses.get(name, [])] or [Guest(bridge)]
        yield from ((family_of(guest.address or ""), guest) for guest in guests)


def _crossings(container: Container, family: str, guest: Guest) -> Iterator[tuple[Packet, Packet | None]]:
    """Each packet of the container's at each hook, with the one that will cross that hook in its place."""
    served = list(_served(container, family))
    opened = [Packet(family, "", protocol) for protocol in _PROTOCOLS]
    for packet in (*served, *map(_answer, opened)):
        inward = replace(packet, hook="prerouting", receiver=guest)
        yield inward, _without(inward)
        yield from ((replace(inward, hook=hook), None) for hook in ("forward", "postrouting", LINK))
    for packet in (*opened, *map(_answer, served)):
        outward = replace(packet, hook="postrouting", sender=guest)
        yield from ((replace(outward, hook=hook), None) for hook in (LINK, "prerouting", "forward"))
        yield outward, _without(outward)
    # Between it and the host, only rules that single it out count. That loopback is open is said anyway.
    for packet in opened:
        local = replace(packet, hook="input", sender=guest), replace(packet, hook="output", receiver=guest)
        yield from ((one, _without(one)) for one in local)


def _without(packet: Packet) -> Packet:
    """With another in the container's place."""
    guest = packet.sender or packet.receiver
    return replace(packet, sender=None, receiver=None, stranger_to=guest, replaces_sender=bool(packet.sender))


def _served(container: Container, family: str) -> Iterator[Packet]:
    for protocol in sorted({one.protocol for one in container.bindings}):
        ports = sorted({one.port for one in container.bindings if one.protocol == protocol})
        judged: Sequence[int | None] = ports if len(ports) <= _MOST_PORTS else [None]
        yield from (Packet(family, "", protocol, port, is_translated=True) for port in judged)


def _answer(packet: Packet) -> Packet:
    return replace(packet, destination_port=None, source_port=packet.destination_port, is_reply=True)
