"""Reads how containers are connected and, for the named ones, what a move to the host's network would meet."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Mapping

from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.containers import kinship, register, sockets
from ..._system.containers.engine import Engine
from ..._system.containers.model import CONTAINERS, Container, Network, Rootless, State
from ..._system.containers.sockets import STARTING_SECONDS, HostNetwork, Inside
from ..._system.network import guard
from ..._system.network.guard import Guard

if TYPE_CHECKING:
    from ..._system.netfilter.filters import Filters

NAME = "container_network"
_PAUSE_SECONDS = 0.2
_FIRST_DRAWN_PORT = 32768
# Where the images of the usual proxies have their settings.
_PROXY_SETTINGS = (
    *(f"/etc/{name}" for name in ("nginx", "haproxy", "envoy", "caddy", "traefik")),
    *("/usr/local/etc/haproxy", "/usr/local/openresty/nginx/conf"),
)


@dataclass(frozen=True)
class Observed:
    engine: State
    # None unless it runs.
    containers: dict[str, Container] | None = None
    # The named and the journalled containers, each with what the journal has of it.
    named: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Of those among them that run, and of those that our override has put on the host's network.
    inside: dict[str, Inside] = field(default_factory=dict)
    # These three are as in Networking.
    networks: dict[str, Network] = field(default_factory=dict)
    has_bridge: bool = True
    remaps_users: bool = False
    host: HostNetwork = field(default_factory=HostNetwork)
    # None where no container is on its way to the host's network, or there.
    filters: Filters | None = None
    # These four are read only where one is on its way there.
    boot_filters: Filters | None = None
    jails: dict[str, set[str]] = field(default_factory=dict)
    # By path, the text of their Compose files.
    sources: dict[str, str] = field(default_factory=dict, repr=False)
    # By container, the lines of its settings that name the engine's name server, each as path:number.
    resolving: dict[str, list[str]] = field(default_factory=dict)
    guard: Guard = field(default_factory=Guard)
    # Of every engine.
    rootless: list[Rootless] = field(default_factory=list)

    def is_on_host(self, name: str) -> bool:
        """By the kernel, where the container runs."""
        inside = self.inside.get(name)
        return inside.shares_host_network if inside else (self.containers or {})[name].network_mode == "host"

    def lacks_a_port(self, name: str) -> bool:
        """Of those that it had, published or not. It may open one only on demand, so this is no fault."""
        had = {port for protocol, dummy, port in self.named[name].get("listeners", []) if protocol == "tcp"}
        return any(map(is_steady, had - {one.port for one in self.inside[name].listeners}))

    def silent_ports(self, name: str) -> list[str]:
        """Those that it served when we found it, and does not now."""
        listening = {one.name for one in self.inside[name].listeners} if name in self.inside else set()
        found = self.named[name]
        if served := found.get("served"):
            return [port for port in served if port not in listening]
        # It served only its neighbours. Any one port will do, since the others may be opened on demand.
        private = {f"{port}/tcp" for protocol, dummy, port in found.get("listeners", []) if protocol == "tcp"}
        return [] if any(port.endswith("/tcp") for port in listening) else sorted(private)


def is_steady(port: int) -> bool:
    """The kernel hands the higher ones to a program that asks for any."""
    return port < _FIRST_DRAWN_PORT


def observe(host: Host, request: Request, record: Record) -> Observed:
    engine = register.choose(host, request, record)
    deadline = time.monotonic() + (0 if host.only_looks else STARTING_SECONDS)
    observed = _observe(host, engine, request, record)
    while _is_starting(observed, request) and time.monotonic() < deadline:
        time.sleep(_PAUSE_SECONDS)
        observed = _observe(host, engine, request, record)
    was_guarded = Guard(NAME).rules_file in record.files
    observed = replace(observed, guard=guard.observe(host, NAME, was_guarded), rootless=register.rootless(host))
    if not observed.inside or request.state == "original" or "host" not in (request.state, record.state):
        return observed
    from ..._system.netfilter import filters

    live = filters.observe(host)
    containers = observed.containers or {}
    moving = [containers[name] for name, one in observed.inside.items() if not one.shares_host_network]
    if not moving:
        return replace(observed, filters=live)
    files = {path for one in moving if one.origin for path in one.origin.files}
    return replace(
        observed,
        filters=live,
        boot_filters=filters.at_next_boot(host, live),
        jails=_jails(host, observed),
        sources={path: host.read(path) or "" for path in files},
        resolving={one.name: _resolving(host, one) for one in moving if one.resolver},
    )


def _resolving(host: Host, container: Container) -> list[str]:
    root = f"/proc/{container.pid}/root"
    folders = [root + one for one in _PROXY_SETTINGS if host.exists(root + one) and not host.link_target(root + one)]
    # It prints only the address, since the rest of a line may be a secret.
    search = ["grep", "-rInoP", "--", f"^[^#]*\\K\\Q{container.resolver}\\E\\b", *folders]
    lines = host.attempt(search).stdout.splitlines() if folders else []
    return [line[len(root) :].rpartition(":")[0] for line in lines]


def _jails(host: Host, observed: Observed) -> dict[str, set[str]]:
    from ..._system.netfilter import jails

    found = jails.observe(host)
    for one in (one for one in (observed.containers or {}).values() if one.network_mode == "host"):
        if any((host.read(f"/proc/{process.pid}/comm") or "").startswith("fail2ban") for process in one.processes):
            found[f"the jails of fail2ban in the container {one.name}, which cannot be read"] = {jails.ANYWHERE}
    return found


def expecting(observed: Observed, earlier: Mapping[str, Request]) -> Observed:
    """The firewall's undo gives the engine its bridge back."""
    return replace(observed, has_bridge=True) if "netfilter" in earlier else observed


def _observe(host: Host, engine: Engine[Any], request: Request, record: Record) -> Observed:
    state, journalled = engine.observe(host), record.things(CONTAINERS)
    listed = state.live.containers if state.live else []
    containers = {one.name: one for one in listed} if state.live else None
    selection = kinship.select(request, listed, journalled, state.default_network)
    named: dict[str, dict[str, Any]] = {**{name: {} for name in selection.moving}, **journalled}
    if containers is None or not (named or selection.left):
        return Observed(state, containers, named)
    networks, has_bridge, remaps_users = engine.networking(host, state)
    inside = sockets.of_containers(
        host, [one for one in listed if one.name in named or (one.name in selection.left and one.is_overridden)]
    )
    return Observed(state, containers, named, inside, networks, has_bridge, remaps_users, sockets.of_host(host))


def _is_starting(observed: Observed, request: Request) -> bool:
    """Only a container that is where it should be is waited for: any other is about to be replaced."""
    return any(
        inside.shares_host_network == (request.state == "host")
        and inside.age_seconds < STARTING_SECONDS
        and name in observed.named
        and (observed.silent_ports(name) or observed.lacks_a_port(name))
        for name, inside in observed.inside.items()
    )
