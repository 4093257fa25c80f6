"""The fact hotpath_container_network."""

from __future__ import annotations

from typing import Any

from ..._core.errors import listed
from .observe import Observed


def describe(observed: Observed) -> dict[str, Any]:
    containers = observed.containers or {}
    published = [name for name, one in containers.items() if one.running and one.bindings]
    is_known = observed.containers is not None or not observed.engine.installed
    return {
        "summary": _summary(observed, published),
        "costs_time": bool(published) if is_known else None,
        "published": published,
        "containers": {name: _container(observed, name) for name in observed.named},
    }


def _summary(observed: Observed, published: list[str]) -> str:
    if observed.containers is None:
        return f"{observed.engine.title} stopped" if observed.engine.installed else f"no {observed.engine.title}"
    hosted = [name for name, one in observed.containers.items() if one.running and one.network_mode == "host"]
    groups = ((published, "published"), (hosted, "on the host's network"))
    return "; ".join(f"{listed(names, most=3)} {words}" for names, words in groups if names) or "nothing published"


def _container(observed: Observed, name: str) -> dict[str, Any]:
    container, inside = (observed.containers or {}).get(name), observed.inside.get(name)
    return {
        "exists": None if observed.containers is None else container is not None,
        "network_mode": container and container.network_mode,
        "host_network": inside and inside.shares_host_network,
        "ports": [str(binding) for binding in container.bindings] if container else [],
        "listens": sorted({one.name for one in inside.listeners}) if inside else [],
        "security_opts": container.security_opts if container else observed.named[name].get("security_opts"),
    }
