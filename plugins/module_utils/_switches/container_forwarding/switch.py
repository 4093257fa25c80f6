"""What Docker does to forward a packet: the firewall on its bridges, and its proxy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.deferred import deferred, deferred_class
from ..._core.host import Host
from ..._core.plan import Request
from ..._core.switch import Switch, Trials
from .options import NAME, OPTIONS, features_of

if TYPE_CHECKING:
    from . import bridges, facts, observe, planner
else:
    bridges, facts, observe, planner = deferred(__name__, "bridges", "facts", "observe", "planner")


def _in_force(host: Host) -> str:
    return "the firewall on its bridges" if bridges.filtering(host).get("ip") else "no firewall on its bridges"


def _suggest(observed: observe.Observed, asked: Request) -> list[Request]:
    features = [name for name in facts.promising(observed) if name in features_of(asked)]
    choices = [features, *([name] for name in features if features[1:])] if features else []
    return [Request("direct", {"features": names}) for names in choices]


SWITCH = Switch(
    NAME,
    "direct",
    observe.observe,
    planner.plan,
    facts.describe,
    ("direct", "original"),
    options=OPTIONS,
    timer=Trials("bridge filter", _in_force, deferred_class(__name__, "setter", "Setter")),
    changes_network=True,
    returns={"left_out": {}},
    suggest=_suggest,
    offers_candidates=True,
)
