"""Docker containers, from a published port to the host's network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping

from ..._core.host import Host
from ..._core.option import NAMES
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import Switch
from ..._system.containers.model import CONTAINERS, names_in

if TYPE_CHECKING:
    from .observe import Observed

# Each try reads the host again.
_MOST_TRIED_ALONE = 5


def _observe(host: Host, request: Request, record: Record) -> Observed:
    from .observe import observe

    return observe(host, request, record)


def _describe(observed: Observed) -> dict[str, Any]:
    from .facts import describe

    return describe(observed)


def _expecting(observed: Observed, earlier: Mapping[str, Request]) -> Observed:
    from .observe import expecting

    return expecting(observed, earlier)


def _plan(observed: Observed, request: Request, record: Record) -> Plan:
    from .planner import plan

    return plan(observed, request, record)


def _suggest(observed: Observed, asked: Request) -> list[Request]:
    """All that publish a port, or else one of them: a database beside the API may well be refused."""
    if names_in(asked):
        return [Request("host")]
    published = _describe(observed)["published"]
    alone = [[name] for name in published] if 1 < len(published) <= _MOST_TRIED_ALONE else []
    return [Request("host", {CONTAINERS: names}) for names in (published, *alone)]


SWITCH = Switch(
    "container_network",
    "host",
    _observe,
    _plan,
    _describe,
    ("host", "original"),
    options={CONTAINERS: NAMES},
    cumulative=(CONTAINERS,),
    returns={"host_network": {}, "extra_hosts": {}},
    suggest=_suggest,
    recreates=True,
    changes_network=True,
    expecting=_expecting,
)
