"""The fact hotpath_container_network."""

from __future__ import annotations

from typing import Any

from ..._core.errors import listed
from ..._system.containers.model import CONTAINERS, NETWORKS, PROJECTS, Rootless
from .observe import Observed


def describe(observed: Observed) -> dict[str, Any]:
    containers = observed.containers or {}
    published = [name for name, one in containers.items() if one.running and one.bindings]
    is_known = observed.containers is not None or not observed.engine.installed
    return {
        "summary": _summary(observed, published),
        "costs_time": bool(published) if is_known else None,
        "published": published,
        "projects": sorted({str(containers[name].project) for name in published if containers[name].project}),
        "rootless": [one._asdict() for one in observed.rootless],
        "notes": list(map(_what_it_pays, observed.rootless)),
        "containers": {name: _container(observed, name) for name in observed.named},
    }


def stacks(observed: Observed) -> list[tuple[str, str]]:
    """For each container that publishes a port, the option and the name that move it with all that it may talk to."""
    containers, found = list((observed.containers or {}).values()), []
    for one in (one for one in containers if one.running and one.bindings):
        named = [network for network in one.networks if network != observed.engine.default_network]
        strangers = [
            other for other in containers if other is not one and (not one.project or other.project != one.project)
        ]
        shared = [(NETWORKS, network) for network in named if any(network in other.networks for other in strangers)]
        found += [(PROJECTS, one.project), *shared] if one.project else shared or [(CONTAINERS, one.name)]
    return list(dict.fromkeys(found))


def _what_it_pays(container: Rootless) -> str:
    carriers = [
        f"{program}, which has used {seconds:.0f} s of CPU time" for program, seconds in container.carriers.items()
    ]
    pays = f"That user's containers send every packet through {' and '.join(carriers)}. " if carriers else ""
    return (
        f"The container {container.name} of the user {container.user} is rootless, and cannot be switched. {pays}"
        + ("Its owner can avoid that with --network=host, or with socket activation." if carriers else "")
    ).strip()


def _summary(observed: Observed, published: list[str]) -> str:
    if observed.containers is None:
        return f"{observed.engine.title} stopped" if observed.engine.installed else f"no {observed.engine.title}"
    hosted = [name for name, one in observed.containers.items() if one.running and one.network_mode == "host"]
    groups = (
        (published, "published"),
        (hosted, "on the host's network"),
        ([one.name for one in observed.rootless], "rootless"),
    )
    return "; ".join(f"{listed(names, most=3)} {words}" for names, words in groups if names) or "nothing published"


def _container(observed: Observed, name: str) -> dict[str, Any]:
    container, inside = (observed.containers or {}).get(name), observed.inside.get(name)
    return {
        "exists": None if observed.containers is None else container is not None,
        "network_mode": container and container.network_mode,
        "host_network": inside and inside.shares_host_network,
        "ports": [str(binding) for binding in container.bindings] if container else [],
        "listens": sorted({one.name for one in inside.listeners}) if inside else [],
        "unit": container.unit.service if container and container.unit else None,
        "security_opts": container.security_opts if container else observed.named[name].get("security_opts"),
    }
