"""What the firewall would do to a container on the host's network, and what the move gives up."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator, Mapping, Sequence

from ..._core import objections
from ..._core.errors import HostError, listed
from ..._core.plan import Plan, Request
from ..._system.containers.exposure import HiddenPort, bindings_in
from ..._system.containers.model import Binding
from ..._system.netfilter import walk
from ..._system.netfilter.walk import Fate, Packet
from ..._system.network.guard_plan import NEEDS_NFT
from ..._system.network.socket_parser import Listener, family_of
from . import bypass_plan, obstacle_plan, private_plan
from .observe import Observed
from .private_plan import Closings

_POWERS = {
    "NET_RAW": "It has NET_RAW, so it can read and forge all of the host's packets.",
    "NET_ADMIN": "It has NET_ADMIN, so it can change the host's firewall, routes and addresses.",
}
_FAMILIES = {"ip": "IPv4", "ip6": "IPv6"}
_WAYS_OUT = {
    "filtered_ports": "Check that the firewall lets your clients, and the container's own connections, pass.",
    "exposed_ports": f"{NEEDS_NFT} A rule of this collection's then keeps such ports closed.",
    "bypassed_rules": "Before you go ahead, give INPUT and OUTPUT the restrictions that you still need.",
    "lost_ipv6": "First have the service listen on :: as well.",
}
Found = Mapping[str, Mapping[str, Any]]


def add(
    result: Plan,
    observed: Observed,
    request: Request,
    found: Found,
    closed: Closings,
    left: Sequence[str],
    faults: list[str],
) -> None:
    """`found` is what the journal will have, and `faults` are the obstacles that are known already."""
    containers = observed.containers or {}
    moving = [name for name in result.pending.recreate if name in containers and not observed.is_on_host(name)]
    obstacles = [*faults, *obstacle_plan.obstacles(observed, moving, left)]
    risks: dict[str, list[str]] = {}
    for name in (one for one in observed.inside if one in found or one in closed):
        move = _Move(observed, name, found, closed.get(name, []))
        result.gives_up += move.losses()
        if name not in moving:
            result.departures += move.closed_ports()
            continue
        obstacles += move.obstacles(has_neighbours=len(found) > 1)
        for risk, cause in move.risks():
            risks.setdefault(risk, []).append(cause)
            result.gives_up += [cause] if cause not in result.gives_up else []
            result.exposes += [cause] if risk in ("exposed_ports", "bypassed_rules") else []
    result.warnings += [*result.departures, *result.exposes]
    causes = [(risk, f"{listed(its, ' ')} {_WAYS_OUT[risk]}") for risk, its in risks.items()]
    objections.require_none(request, obstacles, causes, recreating=moving)


def _exposure(port: str, fate: Fate) -> str:
    if fate.may_pass:
        return f"{port} becomes reachable from the network."
    return f"{port} listens on the host. Only the firewall keeps it closed, so netfilter=disabled would open it."


def _privacy(port: HiddenPort) -> str:
    return (
        f"{port.subject} stays closed to the rest of the network. Every process on the host, and every container on "
        "its network, reaches it from 127.0.0.1, which a database may trust without a password."
    )


class _Move:
    def __init__(self, observed: Observed, name: str, found: Found, closings: Sequence[Sequence[Any]]) -> None:
        if observed.filters is None:
            raise HostError(f"The firewall was not read, so it is unknown what {name} would meet there.")
        self._observed, self._name, self._found, self._closings = observed, name, found, closings
        self._container, self._inside, self._filters = (
            (observed.containers or {})[name],
            observed.inside[name],
            observed.filters,
        )
        self._bindings = self._container.bindings or (bindings_in(found[name]) if name in found else [])
        self._hidden = private_plan.hidden(observed, name, found)
        self._outward = [one for one in self._inside.listeners if not one.is_local]
        self._served = [one for one in self._bindings if any(one.name == listener.name for listener in self._outward)]

    def losses(self) -> list[str]:
        powers = [words for name, words in _POWERS.items() if name in self._inside.capabilities]
        isolation = (
            f"The container {self._name} shares the host's network: it reaches every other container, and all that "
            "listens on the host's loopback or on an abstract socket. Any further port that it opens is open on the "
            "host."
        )
        local = sorted({one.name for one in self._inside.listeners if one.is_local})
        return [
            " ".join([isolation, *powers]),
            *(f"Every process on the host reaches the port {port} on the loopback of {self._name}." for port in local),
            *(_privacy(port) for port in self._hidden if port.is_among(self._closings)),
            *(_exposure(port, fate) for port, fate in self._unguarded().items()),
        ]

    def closed_ports(self) -> list[str]:
        needed = self._needed(self._served)
        return [f"The firewall stops {what}: {fate.obstacle}." for what, fate in needed.items() if not fate.may_pass]

    def obstacles(self, has_neighbours: bool) -> Iterator[str]:
        if closed := self.closed_ports():
            yield (
                f"A published port bypasses the host's INPUT and OUTPUT rules, and the host's network does not. "
                f"{listed(closed, ' ')} Allow the port first, for the clients that need it and in the saved rules too."
            )
        for one in self._outward if has_neighbours else ():
            if not (fate := self._filters.on_loopback(one.protocol, one.port)).may_pass:
                yield (
                    f"Its neighbours would reach port {one.name} of {self._name} over loopback, where the firewall "
                    f"stops them: {fate.obstacle}. Allow that first, in the saved rules too."
                )

    def risks(self) -> Iterator[tuple[str, str]]:
        own = [Packet("ip", "output", "tcp"), Packet("ip", "input", "tcp", is_reply=True)]
        outgoing = {f"the connections that {self._name} opens": walk.in_series(map(self._filters.fate, own))}
        # A port without a listener may get one. Of a range, the two ends stand for the rest.
        ports = {(one.protocol, one.port) for one in self._bindings}
        ends = [one for one in self._bindings if not {(one.protocol, one.port + step) for step in (-1, 1)} <= ports]
        served = self._needed(self._served)
        for what, fate in {**served, **self._needed(ends), **outgoing}.items():
            # Where it is sure to stop a port that is served, that is an obstacle.
            if not fate.is_open and (fate.may_pass or what not in served):
                yield "filtered_ports", f"The firewall may now stop {what}: {fate.obstacle}."
        for port, fate in self._unguarded().items():
            if fate.may_pass:
                yield "exposed_ports", _exposure(port, fate)
        yield from self._at_next_boot()
        networks = self._observed.networks
        yield from (("bypassed_rules", loss) for loss in bypass_plan.lost_isolation(self._container, networks))
        if rules := bypass_plan.restrictions(
            self._container, networks, self._filters, self._observed.jails, self._observed.engine.owners_chains
        ):
            yield "bypassed_rules", f"These no longer apply to {self._name}: {listed(rules, '; ', most=5)}."
        for one in self._served if self._observed.host.has_global_ipv6 else []:
            families = {family for own in self._outward if own.name == one.name for family in own.families}
            if family_of(one.address) == "ip6" and "ip6" not in families and self._incoming("ip6", one).may_pass:
                yield (
                    "lost_ipv6",
                    f"Port {one.name} of {self._name} no longer answers over IPv6, as the engine's proxy did.",
                )

    def _at_next_boot(self) -> Iterator[tuple[str, str]]:
        """The engine's own rules came back at each boot, whatever was saved."""
        if not (filters := self._observed.boot_filters):
            return
        later = _Move(replace(self._observed, filters=filters), self._name, self._found, self._closings)
        needed, unguarded = self._needed(self._served), self._unguarded()
        for what, fate in later._needed(self._served).items():
            if needed[what].is_open and not fate.is_open:
                yield "filtered_ports", f"From the next boot on, the saved rules may stop {what}: {fate.obstacle}."
        for port, fate in later._unguarded().items():
            if fate.may_pass and not unguarded[port].may_pass:
                yield (
                    "exposed_ports",
                    f"{port} becomes reachable at the next boot, since the saved rules leave it open.",
                )

    def _needed(self, bindings: Sequence[Binding]) -> dict[str, Fate]:
        """What has bypassed the host's own chains. The proxy never did: it serves loopback, and IPv6 for IPv4."""
        needed = {}
        for one in dict.fromkeys(bindings):
            family = family_of(one.address)
            if not one.is_local and (family == "ip" or self._container.has_ipv6):
                # Its owner has to move it to that port first.
                moved = one._replace(port=one.host_port or one.port)
                port = f"port {moved.name} of {self._name} over {_FAMILIES[family]}"
                needed[f"connections to {port}"] = self._incoming(family, moved)
                reply = Packet(family, "output", one.protocol, source_port=moved.port, is_reply=True)
                needed[f"the answers from {port}"] = self._filters.fate(reply)
        return needed

    def _unguarded(self) -> dict[str, Fate]:
        ports = (port for port in self._hidden if not port.is_among(self._closings))
        return {port.subject: walk.side_by_side(map(self._filters.arrival, port.packets)) for port in ports}

    def _incoming(self, family: str, port: Binding | Listener) -> Fate:
        return self._filters.fate(Packet(family, "input", port.protocol, port.port))
