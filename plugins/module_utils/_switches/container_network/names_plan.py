"""The names that an engine resolved for its containers, and the Compose keys that make their move permanent."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..._system.containers.compose_parser import COMPLETED, published_label
from ..._system.containers.exposure import bindings_in
from ..._system.containers.kinship import conditions_on
from ..._system.containers.model import Container

Found = Mapping[str, Mapping[str, Any]]


def names_for(networks: Sequence[str], found: Found, default_network: str) -> list[str]:
    """Those that a container on these networks could resolve."""
    shared = set(networks) - {default_network}
    return [name for one in found.values() if shared.intersection(one["networks"]) for name in one.get("aliases", [])]


def known_names(found: Found, default_network: str) -> dict[str, list[str]]:
    """By container, its own and its neighbours'. Where its owner has given one an address, that has won so far too."""
    return {
        name: sorted(
            {*one["names"], *names_for(one["networks"], found, default_network)} - set(one.get("given_names", []))
        )
        for name, one in found.items()
    }


def as_extra_hosts(names: Sequence[str]) -> list[str]:
    """On the host's network, only a container's /etc/hosts can answer for them."""
    return [f"{name}:127.0.0.1" for name in names]


def _is_a_job(container: Container, containers: Mapping[str, Container]) -> bool:
    """One that may be a stopped server would open its ports on the host, where no rule of ours knows of them."""
    is_awaited = COMPLETED in conditions_on(container, containers.values())
    return container.has_finished and (is_awaited or not container.declared_ports)


def overrides(containers: Mapping[str, Container], found: Found, default_network: str) -> dict[str, Any]:
    """Also for a job that has run to its end, such as a migration: it must find the others in the next deployment."""
    known, projects = (
        known_names(found, default_network),
        {one.project for one in containers.values() if one.name in found},
    )
    result: dict[str, Any] = {}
    for one in (one for one in containers.values() if one.project in projects):
        names = known.get(
            one.name, names_for(one.networks, found, default_network) if _is_a_job(one, containers) else []
        )
        if one.origin and not one.origin.is_one_off and (one.name in found or names):
            result.setdefault(one.origin.project, {})[one.origin.service] = {
                "network_mode": "host",
                "networks": None,
                "ports": None,
                "extra_hosts": as_extra_hosts(names),
                "labels": published_label(bindings_in(found[one.name]) if one.name in found else []),
            }
    return result
