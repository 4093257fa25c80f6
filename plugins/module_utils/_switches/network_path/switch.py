"""The network path: queues, interrupts, offloads and sysctls."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._core.switch import Switch, Trials
from .options import NAME, OPTIONS, options_of

if TYPE_CHECKING:
    from .observe import Observed
    from .setter import Setter


def _setter() -> type[Setter]:
    from .setter import Setter

    return Setter


def _observe(host: Host, request: Request, record: Record) -> Observed:
    from .observe import observe

    return observe(host, request, record)


def _describe(observed: Observed) -> dict[str, Any]:
    from .facts import describe

    return describe(observed)


def _plan(observed: Observed, request: Request, record: Record) -> Plan:
    from .planner import plan

    return plan(observed, request, record)


def _in_force(host: Host) -> str:
    from .facts import in_force

    return in_force(_observe(host, Request("observed"), Record()))


def _suggest(observed: Observed, asked: Request) -> list[Request]:
    from .facts import promising

    own = options_of(asked).features
    features = [name for name in promising(observed) if name in own]
    return [Request("tuned", {"features": features} if own == OPTIONS["features"].default else {})] if features else []


def _require_no_remains(observed: Observed) -> None:
    from .observe import SCRIPT

    if observed.is_enabled and observed.files[SCRIPT] is not None:
        raise Refusal(
            f"{SCRIPT} sets this host's network at boot, but the journal that has the earlier values is gone. "
            "Undo it by hand, as the network_path manual page shows."
        )


SWITCH = Switch(
    NAME,
    "tuned",
    _observe,
    _plan,
    _describe,
    ("tuned", "original"),
    options=OPTIONS,
    narrowing=("interfaces",),
    timer=Trials("network path", _in_force, _setter),
    weakens=False,
    changes_network=True,
    returns={"parts": [], "left_out": {}, "devices": {}},
    suggest=_suggest,
    require_no_remains=_require_no_remains,
)
