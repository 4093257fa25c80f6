"""Which containers belong together, which of them a request means, and the order in which they start. Pure."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from ..._core.plan import Request
from .compose_parser import COMPLETED
from .model import NETWORKS, PROJECTS, Container, names_in


class Selection(NamedTuple):
    moving: list[str]
    # The other members of the named projects and networks, each with why it would gain nothing.
    left: dict[str, str]


def projects_in(request: Request) -> list[str]:
    """Compose writes a project's name in lower case, whatever its folder is called."""
    return [name.lower() for name in request.names(PROJECTS)]


def members(request: Request, containers: Sequence[Container], moved: Mapping[str, Any]) -> list[Container]:
    """`moved` has the journal's entry of each that has left its networks."""
    projects, networks = projects_in(request), set(request.names(NETWORKS))
    return [one for one in containers if one.project in projects or networks.intersection(networks_of(one, moved))]


def networks_of(container: Container, moved: Mapping[str, Any]) -> list[str]:
    is_away = container.network_mode == "host" and container.name in moved
    return list(moved[container.name]["networks"]) if is_away else container.networks


def select(request: Request, containers: Sequence[Container], moved: Mapping[str, Any], default: str) -> Selection:
    """`default` is the network that has no name service, and so ties no containers together."""
    selection = Selection(names_in(request), {})
    served = Counter(network for one in containers if not one.has_finished for network in networks_of(one, moved))
    for one in members(request, containers, moved):
        has_neighbours = any(served[network] > 1 for network in one.networks if network != default)
        if one.name in selection.moving:
            continue
        if one.name in moved:
            selection.moving.append(one.name)
        elif one.network_mode in ("host", "none"):
            selection.left[one.name] = (
                "has no network" if one.network_mode == "none" else "has the host's network already"
            )
        elif one.has_finished and set(conditions_on(one, containers)) <= {COMPLETED}:
            selection.left[one.name] = "has ended, and cannot reach the others if it is started again"
        elif one.running and not one.bindings and not has_neighbours:
            selection.left[one.name] = "publishes no port, and has no neighbour"
        else:
            selection.moving.append(one.name)
    return selection


def families(containers: Sequence[Container], default: str) -> list[list[Container]]:
    """Those that may depend on each other, each family in the order of its start."""
    found: list[list[Container]] = []
    for one in containers:
        related = [family for family in found if any(_are_related(one, other, default) for other in family)]
        found = [*(family for family in found if family not in related), [*(x for its in related for x in its), one]]
    return list(map(_in_order, found))


def needs(one: Container, other: Container) -> bool:
    return bool(
        one.origin and other.origin and one.project == other.project and other.origin.service in one.origin.needs
    )


def conditions_on(container: Container, containers: Iterable[Container]) -> list[str]:
    """What those that run and depend on it wait for."""
    service = container.origin.service if container.origin else ""
    return [one.origin.needs[service] for one in containers if one.origin and one.running and needs(one, container)]


def _are_related(one: Container, other: Container, default: str) -> bool:
    shared = set(one.networks).intersection(other.networks) - {default, "host", "none"}
    # On the host's network, only the names that they were given show it.
    return bool(shared) or any(needs(*pair) for pair in ((one, other), (other, one))) or one.name in other.added_names


def _is_public(container: Container) -> bool:
    return any(not one.is_local for one in container.bindings)


def _in_order(family: list[Container]) -> list[Container]:
    """By depends_on, and otherwise as they were made, with those last that serve the public."""
    waiting, ordered = sorted(family, key=lambda one: (_is_public(one), one.created, one.name)), []
    while waiting:
        free = [one for one in waiting if not any(needs(one, other) for other in waiting if other is not one)]
        ordered.append(waiting.pop(waiting.index(free[0]) if free else 0))
    return ordered
