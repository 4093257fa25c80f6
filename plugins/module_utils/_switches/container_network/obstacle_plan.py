"""What keeps containers from the host's network, whatever risk is accepted. Each obstacle says what to change."""

from __future__ import annotations

from typing import Iterator, Sequence

from ..._core.errors import listed
from ..._system.containers.compose_parser import line_of
from ..._system.containers.model import Container, Network
from ..._system.network.socket_parser import WILDCARDS, Listener
from .observe import Observed

_LEAVE = "Leave it out of the move."


def obstacles(observed: Observed, moving: Sequence[str], left: Sequence[str]) -> Iterator[str]:
    """`left` are members of the named projects and networks that stay where they are."""
    containers = observed.containers or {}
    for container in (containers[name] for name in moving):
        yield from _of_its_settings(observed, container)
        yield from _of_its_neighbours(observed, container, [*observed.named, *left])
        if container.name in observed.inside:
            yield from _of_its_ports(observed, container, moving)


def place(observed: Observed, container: Container, key: str) -> str:
    """Where its owner sets that key of a Compose service, in brackets. The last file wins."""
    if container.unit:
        return f" ({container.unit.source})"
    if container.origin is None:
        return ""
    service = ("services", container.origin.service)
    for path in ((*service, key), service):
        for file in reversed(container.origin.files):
            if number := line_of(observed.sources.get(file, ""), *path):
                return f" ({file}:{number})"
    return f" ({key} of the service {container.origin.service})"


def _of_its_settings(observed: Observed, container: Container) -> Iterator[str]:
    subject = f"The container {container.name}"
    if container.network_mode.partition(":")[0] in ("none", "container"):
        mode = f"{container.network_mode[:22]}{place(observed, container, 'network_mode')}"
        yield f"{subject} has the network mode {mode}, not a bridge. {_LEAVE}"
    for network in container.networks if container.network_mode != "none" else ():
        if (driver := observed.networks.get(network, Network()).driver) != "bridge":
            where = place(observed, container, "networks")
            yield f"{subject} is on the {driver} network {network}{where}, and would lose it. {_LEAVE}"
    if any(not one.host_port for one in container.bindings):
        yield f"{subject} is on a routed network, where clients call its own address. {_LEAVE}"
    if sysctls := [one for one in container.sysctls if one.startswith("net.")]:
        yield (
            f"{subject} sets {listed(sysctls)}{place(observed, container, 'sysctls')}, and would not start with that "
            "on the host's network. Recreate it without that, and check that it still works."
        )
    if observed.remaps_users and container.userns_mode != "host":
        yield f"{observed.engine.title} has userns-remap, and so gives {container.name} no host networking. {_LEAVE}"
    if container.origin and container.origin.is_one_off:
        yield f"{subject} comes from 'compose run', and would run its command again. Wait until it has ended."
    if container.why_irreplaceable:
        yield f"{subject} cannot be recreated. {container.why_irreplaceable}"
    if container.is_routed_by_port_list:
        yield (
            f"{subject} has labels for Traefik, which would no longer learn its port from {observed.engine.title}. Add "
            f"the label traefik.http.services.NAME.loadbalancer.server.port{place(observed, container, 'labels')}."
        )
    asks = [*observed.resolving.get(container.name, [])]
    if container.resolver in container.named_addresses:
        asks.append(f"its environment or command{place(observed, container, 'environment')}")
    if asks:
        yield (
            f"{subject} asks {observed.engine.title}'s name server, {container.resolver}, in {listed(asks)}. That does "
            "not exist on the host's network. Take it out, and write each name where the program looks it up as it "
            "starts, as in an upstream block of nginx."
        )


def _of_its_neighbours(observed: Observed, container: Container, accounted: Sequence[str]) -> Iterator[str]:
    """Which names a program looks up shows nowhere, so any that it could look up counts."""
    name, engine = container.name, observed.engine
    every = list((observed.containers or {}).values())
    others, sharing = [one for one in every if one is not container], (f"container:{name}", f"container:{container.id}")
    for one in (
        one for one in others if name in one.links or one.name in container.links or one.network_mode in sharing
    ):
        shares = one.network_mode in sharing
        where = place(
            observed, container if one.name in container.links else one, "network_mode" if shares else "links"
        )
        yield (
            f"The container {name} is tied to {one.name} by {'a shared network namespace' if shares else 'a link'}"
            f"{where}, which would break. Put both on one network instead, where they find each other by name."
        )
    # The default bridge has no name service.
    for network in (one for one in container.networks if one != engine.default_network):
        peers = [one for one in others if network in one.networks and one.name not in accounted]
        if peers := [
            one for one in peers if not (one.has_finished and one.project and one.project == container.project)
        ]:
            is_family = container.project and all(one.project == container.project for one in peers)
            together = f"{container.project} in projects" if is_family else f"{network} in networks"
            yield (
                f"The container {name} shares the {engine.title} network {network} with "
                f"{listed([one.name for one in peers])}{place(observed, container, 'networks')}. On the host's network "
                f"it could not resolve their names, nor they its own. To move them all, name {together} "
                f"(container_network_{together.rpartition(' ')[2]}). If they do not talk to each other, give {name} a "
                "network of its own."
            )
    own = {address for addresses in container.addresses.values() for address in addresses}
    for one in (one for one in every if one.running and own & one.named_addresses):
        yield (
            f"The environment, command or extra hosts of {one.name}{place(observed, one, 'environment')} have the "
            f"address {min(own & one.named_addresses)}, which {name} would lose. Use its name there."
        )


def _of_its_ports(observed: Observed, container: Container, moving: Sequence[str]) -> Iterator[str]:
    name, listeners = container.name, observed.inside[container.name].listeners
    for one in (one for one in container.bindings if one.host_port not in (0, one.port)):
        yield (
            f"The container {name} publishes its port {one.name} as {one.host_port}, and on the host's network clients "
            f"would find nothing there. First have the service listen on {one.host_port}, and publish that as "
            f"{one.host_port}:{one.host_port}{place(observed, container, 'ports')}."
        )
    outward, published = [one for one in listeners if not one.is_local], {one.name for one in container.bindings}
    has_started = any(one.protocol == "tcp" or one.name in published for one in outward)
    if any(one.protocol == "tcp" for one in container.bindings) and not has_started:
        yield (
            f"The container {name} listens on no port, so it is unknown which ports it would open on the host. Wait "
            "until it has started, and run this again."
        )
    for listener in listeners:
        yield from _of_a_listener(observed, container, listener, moving)


def _of_a_listener(
    observed: Observed, container: Container, listener: Listener, moving: Sequence[str]
) -> Iterator[str]:
    subject, first = f"The container {container.name} listens on {listener.name}", observed.host.first_unprivileged_port
    where = place(observed, container, "command")
    if listener.address not in WILDCARDS and not listener.is_local:
        yield f"{subject} at {listener.address}, which it would no longer have. First have it listen on 0.0.0.0{where}."
    if listener.port < first and "NET_BIND_SERVICE" not in observed.inside[container.name].capabilities:
        yield (
            f"{subject}. Any user may have such a low port only on a container's own network, and it lacks "
            f"NET_BIND_SERVICE. First move the service to a port from {first} up{where}."
        )
    # The engine itself holds the ports that the moving containers publish. An older one takes :: for 0.0.0.0.
    containers = observed.containers or {}
    bindings = [one for name in moving for one in containers[name].bindings]
    held = {one.address for one in bindings if (one.protocol, one.host_port) == (listener.protocol, listener.port)}
    held |= set(WILDCARDS) if held.intersection(WILDCARDS) else set()
    if any(listener.clashes_with(one) for one in observed.host.listeners if one.address not in held):
        yield (
            f"{subject}, and so does the host ('ss -tulpn' shows its ports). First move one of the two to another "
            f"port{where}."
        )
    for other in (containers[name] for name in moving[moving.index(container.name) + 1 :] if name in observed.inside):
        if any(map(listener.clashes_with, observed.inside[other.name].listeners)):
            are_replicas = container.origin is not None and container.origin == other.origin
            way_out = "Run one replica" if are_replicas else "First move one of the two to another port"
            line = place(observed, container, "deploy") if are_replicas else where
            yield f"{subject}, and so does the container {other.name}. {way_out}{line}."
