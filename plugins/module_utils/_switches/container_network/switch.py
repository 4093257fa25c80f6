"""Containers and whole Compose projects, from their bridges to the host's network."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.deferred import deferred
from ..._core.option import NAMES
from ..._core.plan import Request
from ..._core.switch import Switch
from ..._system.containers.model import CONTAINERS, NETWORKS, PROJECTS

if TYPE_CHECKING:
    from . import facts, observe, planner
else:
    facts, observe, planner = deferred(__name__, "facts", "observe", "planner")

# Each try reads the host again.
_MOST_TRIED_ALONE = 5
_OPTIONS = {CONTAINERS: NAMES, PROJECTS: NAMES, NETWORKS: NAMES}


def _suggest(observed: observe.Observed, asked: Request) -> list[Request]:
    """All that publish a port, with what they belong to, or else one of them: another may well be refused."""
    if any(map(asked.names, _OPTIONS)):
        return [Request("host")]
    stacks = facts.stacks(observed)
    together = {option: [name for kind, name in stacks if kind == option] for option, dummy in stacks}
    alone = [{option: [name]} for option, name in stacks] if 1 < len(stacks) <= _MOST_TRIED_ALONE else []
    return [Request("host", options) for options in (together, *alone)]


SWITCH = Switch(
    "container_network",
    "host",
    observe.observe,
    planner.plan,
    facts.describe,
    ("host", "original"),
    options=_OPTIONS,
    cumulative=tuple(_OPTIONS),
    returns={"host_network": {}, "extra_hosts": {}, "compose_overrides": {}},
    suggest=_suggest,
    recreates=True,
    changes_network=True,
    expecting=observe.expecting,
)
