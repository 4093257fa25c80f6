"""Docker containers, from a published port to the host's network."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.deferred import deferred
from ..._core.option import NAMES
from ..._core.plan import Request
from ..._core.switch import Switch
from ..._system.containers.model import CONTAINERS, names_in

if TYPE_CHECKING:
    from . import facts, observe, planner
else:
    facts, observe, planner = deferred(__name__, "facts", "observe", "planner")

# Each try reads the host again.
_MOST_TRIED_ALONE = 5


def _suggest(observed: observe.Observed, asked: Request) -> list[Request]:
    """All that publish a port, or else one of them: a database beside the API may well be refused."""
    if names_in(asked):
        return [Request("host")]
    published = facts.describe(observed)["published"]
    alone = [[name] for name in published] if 1 < len(published) <= _MOST_TRIED_ALONE else []
    return [Request("host", {CONTAINERS: names}) for names in (published, *alone)]


SWITCH = Switch(
    "container_network",
    "host",
    observe.observe,
    planner.plan,
    facts.describe,
    ("host", "original"),
    options={CONTAINERS: NAMES},
    cumulative=(CONTAINERS,),
    returns={"host_network": {}, "extra_hosts": {}},
    suggest=_suggest,
    recreates=True,
    changes_network=True,
    expecting=observe.expecting,
)
