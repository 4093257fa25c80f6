"""What a move to the host's network would break, and what it gives up."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Mapping, Sequence

from ..._core.errors import HostError, Refusal, listed
from ..._core.plan import Plan, Request
from ..._system.containers.exposure import hidden_ports
from ..._system.containers.model import Binding, Container, Network, State
from ..._system.containers.sockets import Inside
from ..._system.netfilter import walk
from ..._system.netfilter.walk import Fate, Packet
from ..._system.network.socket_parser import WILDCARDS, Listener, family_of
from . import bypass_plan
from .observe import Observed

_POWERS = {
    "NET_RAW": "It has NET_RAW, so it can read and forge all of the host's packets.",
    "NET_ADMIN": "It has NET_ADMIN, so it can change the host's firewall, routes and addresses.",
}
_FAMILIES = {"ip": "IPv4", "ip6": "IPv6"}


def add(result: Plan, observed: Observed, request: Request, found: Mapping[str, list[Binding]]) -> None:
    """`found` has the ports that each container published when we first saw it."""
    containers = observed.containers or {}
    moving = [name for name in result.pending.recreate if name in containers and not observed.is_on_host(name)]
    # By risk. They come last, since no risk that the user accepts could lift another refusal.
    risks: dict[str, list[str]] = {}
    for name in moving:
        _require_movable(observed, containers[name])
        _require_no_names(observed.engine, containers[name], containers)
    for name in (one for one in found if one in observed.inside):
        move = _Move(observed, containers[name], observed.inside[name], containers[name].bindings or found[name])
        result.gives_up += move.losses()
        if name not in moving:
            result.departures += move.closed_ports()
            continue
        move.require_ports([other for other in moving if other != name and other in observed.inside])
        for risk, cause in move.risks():
            risks.setdefault(risk, []).append(cause)
            result.gives_up += [cause] if cause not in result.gives_up else []
            result.exposes += [cause] if risk in ("exposed_ports", "bypassed_rules") else []
    result.warnings += [*result.departures, *result.exposes]
    for risk, causes in risks.items():
        request.require_accepted(risk, f"{listed(causes, ' ')} {_WAYS_OUT[risk]}")


_WAYS_OUT = {
    "filtered_ports": "Check that the firewall lets your clients, and the container's own connections, pass.",
    "exposed_ports": "First close each in the live and the saved firewall, or have it listen on fewer addresses.",
    "bypassed_rules": "Before you go ahead, give INPUT and OUTPUT the restrictions that you still need.",
    "lost_ipv6": "First have the service listen on :: as well.",
}


def _require_movable(observed: Observed, container: Container) -> None:
    name, leave = container.name, "Leave it out of containers."
    if container.network_mode.partition(":")[0] in ("none", "container"):
        raise Refusal(f"The container {name} has the network mode {container.network_mode[:22]}, not a bridge. {leave}")
    for network in container.networks:
        if (driver := observed.networks.get(network, Network()).driver) != "bridge":
            raise Refusal(f"The container {name} is on the {driver} network {network}, and would lose it. {leave}")
    if any(not one.host_port for one in container.bindings):
        raise Refusal(f"The container {name} is on a routed network, where clients call its own address. {leave}")
    if sysctls := [one for one in container.sysctls if one.startswith("net.")]:
        raise Refusal(
            f"The container {name} sets {listed(sysctls)}, and would not start with that on the host's "
            "network. Recreate it without that, and check that it still works."
        )
    if observed.remaps_users and container.userns_mode != "host":
        raise Refusal(
            f"{observed.engine.title} has userns-remap, and so gives the container {name} no host networking. {leave}"
        )


def _require_no_names(engine: State, container: Container, containers: Mapping[str, Container]) -> None:
    """Which names a program looks up shows nowhere, so any that it could look up counts."""
    name, others = container.name, [one for one in containers.values() if one is not container]
    sharing = (f"container:{name}", f"container:{container.id}")
    tied = [
        one.name for one in others if name in one.links or one.name in container.links or one.network_mode in sharing
    ]
    if tied:
        raise Refusal(
            f"The container {name} is tied to {listed(tied)} by a link or a shared network namespace, which would "
            "break. Leave it out of containers."
        )
    # The default bridge has no name service.
    for network in (one for one in container.networks if one != engine.default_network):
        if peers := [one.name for one in others if network in one.networks]:
            raise Refusal(
                f"The container {name} shares the {engine.title} network {network} with {listed(peers)}. On the host's "
                "network it could not resolve their names, nor they its own. If they do not talk to each other, "
                f"first give {name} a network of its own and check that everything still works. Otherwise leave it "
                "out of containers."
            )


def _exposure(port: str, fate: Fate) -> str:
    if fate.may_pass:
        return f"{port} becomes reachable from the network."
    return f"{port} listens on the host. Only the firewall keeps it closed, so netfilter=disabled would open it."


class _Move:
    def __init__(self, observed: Observed, container: Container, inside: Inside, bindings: Sequence[Binding]) -> None:
        self._observed, self._container, self._inside, self._bindings = observed, container, inside, bindings
        if observed.filters is None:
            raise HostError(f"The firewall was not read, so it is unknown what {container.name} would meet there.")
        self._name, self._filters = container.name, observed.filters
        self._outward = [one for one in inside.listeners if not one.is_local]
        self._served = [one for one in bindings if any(one.name == listener.name for listener in self._outward)]

    def losses(self) -> list[str]:
        powers = [words for name, words in _POWERS.items() if name in self._inside.capabilities]
        isolation = (
            f"The container {self._name} shares the host's network: it reaches every other container, and all that "
            "listens on the host's loopback or on an abstract socket. Any port that it opens is open on the host."
        )
        local = sorted({one.name for one in self._inside.listeners if one.is_local})
        return [
            " ".join([isolation, *powers]),
            *(f"Every process on the host reaches the port {port} on the loopback of {self._name}." for port in local),
            *(_exposure(port, fate) for port, fate in self._unpublished().items()),
        ]

    def closed_ports(self) -> list[str]:
        needed = self._needed(self._served)
        return [f"The firewall stops {what}: {fate.obstacle}." for what, fate in needed.items() if not fate.may_pass]

    def require_ports(self, moving_too: Sequence[str]) -> None:
        for binding in self._bindings:
            if binding.host_port != binding.port:
                raise Refusal(
                    f"The container {self._name} publishes its port {binding.name} as {binding.host_port}, and on the "
                    f"host's network clients would find nothing there. First have the service listen on "
                    f"{binding.host_port}, and publish that as {binding.host_port}:{binding.host_port}."
                )
        has_started = self._served or any(one.protocol == "tcp" for one in self._outward)
        if any(one.protocol == "tcp" for one in self._bindings) and not has_started:
            raise Refusal(
                f"The container {self._name} listens on no port, so it is unknown which ports it would open on the "
                "host. Wait until it has started, and run this again."
            )
        for listener in self._inside.listeners:
            self._require_free(listener, moving_too)
        if closed := self.closed_ports():
            raise Refusal(
                f"A published port bypasses the host's INPUT and OUTPUT rules, and the host's network does not. "
                f"{listed(closed, ' ')} Allow the port first, for the clients that need it and in the saved rules "
                "too, and run this again."
            )

    def risks(self) -> Iterator[tuple[str, str]]:
        own = [Packet("ip", "output", "tcp"), Packet("ip", "input", "tcp", is_reply=True)]
        outgoing = {f"the connections that {self._name} opens": walk.in_series(map(self._filters.fate, own))}
        # A port without a listener may get one. Of a range, the two ends stand for the rest.
        ports = {(one.protocol, one.port) for one in self._bindings}
        ends = [one for one in self._bindings if not {(one.protocol, one.port + step) for step in (-1, 1)} <= ports]
        for what, fate in {**self._needed([*self._served, *ends]), **outgoing}.items():
            if not fate.is_open:
                yield "filtered_ports", f"The firewall may now stop {what}: {fate.obstacle}."
        for port, fate in self._unpublished().items():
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
        later = _Move(replace(self._observed, filters=filters), self._container, self._inside, self._bindings)
        needed, unpublished = self._needed(self._served), self._unpublished()
        for what, fate in later._needed(self._served).items():
            if needed[what].is_open and not fate.is_open:
                yield "filtered_ports", f"From the next boot on, the saved rules may stop {what}: {fate.obstacle}."
        for port, fate in later._unpublished().items():
            if fate.may_pass and not unpublished[port].may_pass:
                yield (
                    "exposed_ports",
                    f"{port} becomes reachable at the next boot, since the saved rules leave it open.",
                )

    def _require_free(self, listener: Listener, moving_too: Sequence[str]) -> None:
        subject, observed = f"The container {self._name} listens on {listener.name}", self._observed
        if listener.address not in WILDCARDS and not listener.is_local:
            raise Refusal(
                f"{subject} at {listener.address}, which it would no longer have. First have it listen on 0.0.0.0."
            )
        if (
            listener.port < observed.host.first_unprivileged_port
            and "NET_BIND_SERVICE" not in self._inside.capabilities
        ):
            raise Refusal(
                f"{subject}. Any user may have such a low port only on a container's own network, and it lacks "
                "NET_BIND_SERVICE. Leave it out of containers, or first move the service to a port from "
                f"{observed.host.first_unprivileged_port} up."
            )
        # The engine itself holds the ports that it publishes. An older one takes :: for 0.0.0.0.
        held = {one.address for one in self._container.bindings if one.name == listener.name}
        held |= set(WILDCARDS) if held.intersection(WILDCARDS) else set()
        rivals = {"the host": [one for one in observed.host.listeners if one.address not in held]}
        rivals.update({f"the container {name}": observed.inside[name].listeners for name in moving_too})
        for owner, listeners in rivals.items():
            if any(map(listener.clashes_with, listeners)):
                raise Refusal(
                    f"{subject}, and so does {owner} ('ss -tulpn' shows the host's ports). "
                    "First move one of the two to another port."
                )

    def _needed(self, bindings: Sequence[Binding]) -> dict[str, Fate]:
        """What has bypassed the host's own chains. The proxy never did: it serves loopback, and IPv6 for IPv4."""
        needed = {}
        for one in dict.fromkeys(bindings):
            family = family_of(one.address)
            if not Listener(one.protocol, one.address, one.port).is_local and (
                family == "ip" or self._container.has_ipv6
            ):
                port = f"port {one.name} of {self._name} over {_FAMILIES[family]}"
                needed[f"connections to {port}"] = self._incoming(family, one)
                reply = Packet(family, "output", one.protocol, source_port=one.port, is_reply=True)
                needed[f"the answers from {port}"] = self._filters.fate(reply)
        return needed

    def _unpublished(self) -> dict[str, Fate]:
        hidden = hidden_ports(self._name, self._bindings, self._inside.listeners, self._observed.host.has_ipv6)
        return {port.subject: walk.side_by_side(map(self._filters.arrival, port.packets)) for port in hidden}

    def _incoming(self, family: str, port: Binding | Listener) -> Fate:
        return self._filters.fate(Packet(family, "input", port.protocol, port.port))
