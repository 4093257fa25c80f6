"""Reads how containers are connected and, for the named ones, what a move to the host's network would meet."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Mapping

from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.containers import register, sockets
from ..._system.containers.engine import Engine
from ..._system.containers.model import CONTAINERS, Container, Network, State, names_in
from ..._system.containers.sockets import STARTING_SECONDS, HostNetwork, Inside

if TYPE_CHECKING:
    from ..._system.netfilter.filters import Filters

_PAUSE_SECONDS = 0.2


@dataclass(frozen=True)
class Observed:
    engine: State
    # None unless it runs.
    containers: dict[str, Container] | None = None
    # The named and the journalled containers, each with what the journal has of it.
    named: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Of those among them that run.
    inside: dict[str, Inside] = field(default_factory=dict)
    # These three are as in Networking.
    networks: dict[str, Network] = field(default_factory=dict)
    has_bridge: bool = True
    remaps_users: bool = False
    host: HostNetwork = field(default_factory=HostNetwork)
    # None where no container is on its way to the host's network, or there.
    filters: Filters | None = None
    # These two are read only where one is on its way there.
    boot_filters: Filters | None = None
    jails: dict[str, set[str]] = field(default_factory=dict)

    def is_on_host(self, name: str) -> bool:
        """By the kernel, where the container runs."""
        inside = self.inside.get(name)
        return inside.shares_host_network if inside else (self.containers or {})[name].network_mode == "host"

    def silent_ports(self, name: str) -> list[str]:
        """Those that it served when we found it, and does not now."""
        listening = {one.name for one in self.inside[name].listeners} if name in self.inside else set()
        return [port for port in self.named[name].get("served", []) if port not in listening]


def observe(host: Host, request: Request, record: Record) -> Observed:
    named = {**{name: {} for name in names_in(request)}, **record.things(CONTAINERS)}
    engine = register.choose(host, request, record)
    deadline = time.monotonic() + (0 if host.only_looks else STARTING_SECONDS)
    observed = _observe(host, engine, named)
    while _is_starting(observed, request) and time.monotonic() < deadline:
        time.sleep(_PAUSE_SECONDS)
        observed = _observe(host, engine, named)
    if not observed.inside or request.state == "original" or "host" not in (request.state, record.state):
        return observed
    from ..._system.netfilter import filters

    live = filters.observe(host)
    if all(one.shares_host_network for one in observed.inside.values()):
        return replace(observed, filters=live)
    return replace(observed, filters=live, boot_filters=filters.at_next_boot(host, live), jails=_jails(host, observed))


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


def _observe(host: Host, engine: Engine[Any], named: dict[str, dict[str, Any]]) -> Observed:
    state = engine.observe(host)
    containers = {one.name: one for one in state.live.containers} if state.live else None
    if containers is None or not named:
        return Observed(state, containers, named)
    networks, has_bridge, remaps_users = engine.networking(host, state)
    inside = sockets.of_containers(host, [containers[name] for name in named if name in containers])
    return Observed(state, containers, named, inside, networks, has_bridge, remaps_users, sockets.of_host(host))


def _is_starting(observed: Observed, request: Request) -> bool:
    """Only a container that is where it should be is waited for: any other is about to be replaced."""
    return any(
        inside.shares_host_network == (request.state == "host")
        and inside.age_seconds < STARTING_SECONDS
        and observed.silent_ports(name)
        for name, inside in observed.inside.items()
    )
