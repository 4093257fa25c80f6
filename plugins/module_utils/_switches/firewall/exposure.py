"""The ports of moved containers that only the firewall keeps closed. Docker did that before, whatever the firewall."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Collection

from ..._core.errors import HotpathError, listed
from ..._core.host import Host
from ..._core.journal import Journal
from ..._core.plan import Request
from ..._system.containers import sockets
from ..._system.containers.model import CONTAINERS, PRIVATE
from ..._system.netfilter.outline import TABLE
from ..._system.netfilter.reader import Live
from ..._system.network.guard import Guard
from .docker import Docker

if TYPE_CHECKING:
    from ..._system.containers.exposure import HiddenPort
    from ..._system.netfilter.filters import Filters

_MOVER = "container_network"


@dataclass(frozen=True)
class Exposure:
    # By container: those that we have moved, and those on a bridge, which this run may move first. Without the ports
    # that the guard of container_network closes, or will.
    moved: dict[str, list[HiddenPort]] = field(default_factory=dict)
    bridged: dict[str, list[HiddenPort]] = field(default_factory=dict)
    filters: Filters | None = None


def observe(host: Host, docker: Docker, live: Live) -> Exposure:
    containers = docker.daemon.live.containers if docker.daemon and docker.daemon.live else []
    hosted = {one.name for one in containers if one.network_mode == "host"}
    try:
        record = Journal(host, _MOVER).load()
        journalled, guarded = record.things(CONTAINERS), record.things(PRIVATE)
    except HotpathError:
        journalled, guarded = {name: {"ports": [], "listeners": []} for name in hosted}, {}
    if Guard(_MOVER).table not in (live.others or []):
        guarded = {}
    unguarded = [] if host.has("nft") else [one.name for one in containers if one.name not in hosted]
    inside = sockets.of_containers(host, [one for one in containers if one.name in (*journalled, *unguarded)])
    if not journalled and not inside:
        return Exposure()
    from ..._system.containers.exposure import bindings_in, hidden_ports, listeners_of
    from ..._system.netfilter import filters

    network, found = sockets.of_host(host), Exposure()
    for name, one in journalled.items():
        listeners = listeners_of(one, inside.get(name), network)
        hidden = hidden_ports(name, bindings_in(one), listeners, network.has_ipv6)
        found.moved[name] = [port for port in hidden if not port.is_among(guarded.get(name, []))]
    for name, bindings in ((one.name, one.bindings) for one in containers if one.name in inside.keys() & {*unguarded}):
        found.bridged[name] = hidden_ports(name, bindings, inside[name].listeners, network.has_ipv6)
    if not any([*found.moved.values(), *found.bridged.values()]):
        return Exposure()
    return replace(found, filters=filters.observe(host, live.iptables))


def opened(exposure: Exposure, moving: Collection[str], going_tables: Collection[str], request: Request) -> list[str]:
    """What the removal of the firewall opens, once the user has accepted that."""
    if exposure.filters is None:
        return []
    hidden = {**exposure.moved, **{name: ports for name, ports in exposure.bridged.items() if name in moving}}
    going, staying = exposure.filters.split({f"ip {TABLE}", f"ip6 {TABLE}", *going_tables})
    losses = [
        f"{port.subject} becomes reachable from the network once the firewall is off."
        for ports in hidden.values()
        for port in ports
        if any(staying.arrival(one).may_pass and not going.arrival(one).is_open for one in port.packets)
    ]
    if losses:
        request.require_accepted(
            "exposed_ports",
            f"{listed(losses, ' ')} On the host's network, only the firewall keeps such a port closed. Leave "
            "netfilter out for this host, or have the service listen there on 127.0.0.1 once it has moved.",
        )
    return losses
