"""What their bridges cost the containers that had traffic. Pure."""

from __future__ import annotations

from typing import Sequence

from ..._core import costs
from ..._core.costs import Prospect, Range, Watch
from ..._core.plan import Request
from ..._system.containers import kinship
from ..._system.containers.model import CONTAINERS, NETWORKS, PROJECTS, Container
from .facts import stacks
from .observe import Observed

# Of the packets. The containers that have the rest stay where they are.
_COVERED = 0.9
_MOST_TRIED_ALONE = 5


def prospects(observed: Observed, asked: Request, watch: Watch) -> list[Prospect]:
    if any(map(asked.names, (CONTAINERS, PROJECTS, NETWORKS))):
        return [Prospect(Request("host"), _parts(observed, _moving(observed, asked), watch))]
    busy = _busiest(observed, watch)
    # One may be refused where another is not.
    alone = [[one] for one in busy] if 1 < len(busy) <= _MOST_TRIED_ALONE else []
    requests = map(_request, [busy, *alone] if busy else [])
    return [Prospect(request, _parts(observed, _moving(observed, request), watch)) for request in requests]


def _busiest(observed: Observed, watch: Watch) -> list[tuple[str, str]]:
    packets = {one: _packets(_moving(observed, _request([one])), watch) for one in stacks(observed)}
    found, missing = [], _COVERED * sum(packets.values())
    for one in sorted(packets, key=lambda one: -packets[one]):
        if missing > 0:
            found.append(one)
            missing -= packets[one]
    return sorted(found)


def _request(named: Sequence[tuple[str, str]]) -> Request:
    return Request("host", {option: [name for kind, name in named if kind == option] for option, dummy in named})


def _moving(observed: Observed, request: Request) -> list[Container]:
    containers = observed.containers or {}
    selection = kinship.select(request, list(containers.values()), {}, observed.engine.default_network)
    return [containers[name] for name in selection.moving if name in containers]


def _packets(containers: Sequence[Container], watch: Watch) -> float:
    return sum(watch.container_packets.get(one.id[:12], 0) for one in containers)


def _part(containers: Sequence[Container], watch: Watch) -> float:
    return costs.part_of([_packets(containers, watch)], list(watch.container_packets.values()))


def _parts(observed: Observed, moving: Sequence[Container], watch: Watch) -> dict[str, Range]:
    part = _part(moving, watch)
    proxied = part if any(one.bindings for one in moving) else 0
    forwarding = watch.forwarded_rules_part
    return {
        # With the second trip through the receive path, which has no function of its own.
        costs.BRIDGING: watch.cost(costs.BRIDGING).times(1.2 * part, 1.6 * part),
        costs.BRIDGE_FILTER: watch.cost(costs.BRIDGE_FILTER).times(0.9 * part, 1.6 * part),
        # The host goes on tracking each connection, once.
        costs.TRACKING: watch.cost(costs.TRACKING).times(0.55 * part, 0.9 * part),
        costs.RULES: watch.cost(costs.RULES).times(0.9 * forwarding * part, 1.25 * forwarding * part),
        costs.PROXY: watch.program(*observed.engine.proxies).times(0.9 * proxied, 1.15 * proxied),
        # Each packet that a container received now meets the host's own rules.
        costs.LOOPBACK_RULES: Range(*reversed(watch.loopback_price.times(-_packets(moving, watch) / 2))),
    }
