"""Every container engine, and which of them a switch acts on."""

from __future__ import annotations

from typing import Any, Sequence

from ..._core.errors import HotpathError
from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from .docker import engine as docker
from .engine import Engine
from .kinship import members
from .model import CONTAINERS, Rootless, marker_of, names_in
from .podman import engine as podman

ENGINES: list[Engine[Any]] = [
    docker.ENGINE,
    podman.ENGINE,
]


def installed(host: Host) -> list[Engine[Any]]:
    """Where none is, the first, which can say what is missing."""
    return [one for one in ENGINES if host.has(one.program)] or ENGINES[:1]


def choose(host: Host, request: Request, record: Record) -> Engine[Any]:
    """A switch acts on one engine until its undo has ended. No other may say that a container has gone."""
    names = [one["engine"] for one in record.things(CONTAINERS).values()]
    names += [*record.things("engines"), *(name.lower() for name in request.names("engines"))]
    named = [one for name in names for one in ENGINES if one.name == name]

    def fitness(engine: Engine[Any]) -> tuple[bool, ...]:
        try:
            state = engine.observe(host)
        except HotpathError:
            # One that is broken must not keep the other's containers from being switched.
            return (False,)
        own = state.live.containers if state.live else []
        is_named = any(one.name in names_in(request) for one in own) or bool(members(request, own, {}))
        is_rootless = any(one.name in names_in(request) for one in state.rootless)
        return is_named, is_rootless, any(one.bindings for one in own), bool(own)

    candidates = named[:1] or installed(host)
    return max(candidates, key=fitness) if candidates[1:] else candidates[0]


def rootless(host: Host) -> list[Rootless]:
    return [one for engine in installed(host) for one in engine.rootless(host)]


def left_recreating(host: Host) -> list[Engine[Any]]:
    """Those in which a run has broken off while it recreated a container."""
    return [one for one in ENGINES if host.exists(marker_of(one.name))]


def guarding(services: Sequence[str]) -> list[Engine[Any]]:
    """Those that must be asked before these are restarted."""
    return [one for one in ENGINES if set(services).intersection(one.guarded)]


def replaced_by(host: Host, services: Sequence[str]) -> dict[str, str]:
    """By container, that one of these services whose restart would replace it."""
    engines = [one for one in ENGINES if services and host.has(one.program)]
    return {name: unit.service for one in engines for name, unit in one.units(host).items() if unit.service in services}


def objections_to(host: Host, services: Sequence[str], accept: Sequence[str]) -> dict[str, str]:
    request = Request("observed", {"accept": accept})
    return {name: why for one in guarding(services) for name, why in one.objections(host, services, request).items()}
