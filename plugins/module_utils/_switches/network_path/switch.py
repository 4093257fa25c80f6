"""The network path: queues, interrupts, offloads and sysctls."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.deferred import deferred, deferred_class
from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._core.switch import Switch, Trials
from .options import NAME, OPTIONS, options_of

if TYPE_CHECKING:
    from . import facts, observe, planner
else:
    facts, observe, planner = deferred(__name__, "facts", "observe", "planner")


def _in_force(host: Host) -> str:
    return facts.in_force(observe.observe(host, Request("observed"), Record()))


def _suggest(observed: observe.Observed, asked: Request) -> list[Request]:
    own = options_of(asked).features
    features = [name for name in facts.promising(observed) if name in own]
    return [Request("tuned", {"features": features} if own == OPTIONS["features"].default else {})] if features else []


SWITCH = Switch(
    NAME,
    "tuned",
    observe.observe,
    planner.plan,
    facts.describe,
    ("tuned", "original"),
    options=OPTIONS,
    narrowing=("interfaces",),
    timer=Trials("network path", _in_force, deferred_class(__name__, "setter", "Setter")),
    weakens=False,
    changes_network=True,
    returns={"parts": [], "left_out": {}, "devices": {}},
    suggest=_suggest,
    require_no_remains=facts.require_no_remains,
)
