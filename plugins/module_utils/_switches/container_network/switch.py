"""Docker containers, from a published port to the host's network."""

from __future__ import annotations

from ..._core.option import NAMES
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import Switch
from ..._system.containers.model import CONTAINERS, names_in
from .facts import describe
from .observe import Observed, expecting, observe

# Each try reads the host again.
_MOST_TRIED_ALONE = 5


def _plan(observed: Observed, request: Request, record: Record) -> Plan:
    from .planner import plan

    return plan(observed, request, record)


def _suggest(observed: Observed, asked: Request) -> list[Request]:
    """All that publish a port, or else one of them: a database beside the API may well be refused."""
    if names_in(asked):
        return [Request("host")]
    published = describe(observed)["published"]
    alone = [[name] for name in published] if 1 < len(published) <= _MOST_TRIED_ALONE else []
    return [Request("host", {CONTAINERS: names}) for names in (published, *alone)]


SWITCH = Switch(
    "container_network",
    "host",
    observe,
    _plan,
    describe,
    ("host", "original"),
    options={CONTAINERS: NAMES},
    cumulative=(CONTAINERS,),
    returns={"host_network": {}, "extra_hosts": {}},
    suggest=_suggest,
    recreates=True,
    changes_network=True,
    expecting=expecting,
)
