"""Which state inspect names as a gain: one that the facts suggest, and that the host can take."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Mapping

from .errors import HotpathError
from .host import Host
from .plan import Plan, Request
from .record import Record
from .switch import Switch


@dataclass(frozen=True)
class Gain(Request):
    exposes: list[str] = field(default_factory=list)


def find(
    switch: Switch[Any], host: Host, observed: Any, asked: Request, record: Record, ahead: Mapping[str, Request]
) -> Gain | None:
    """Its `accept` has the risks that the user has yet to accept. `ahead` has the gains of earlier switches."""
    for suggested in switch.suggest(observed, asked) if switch.suggest else [Request(switch.fast_state)]:
        own = asked.options if asked.state == suggested.state else {}
        request = Request(suggested.state, {**own, **suggested.options, "accept": asked.names("accept")})
        try:
            names_more = added_options(switch, asked, request)
            seen = switch.expecting(switch.observe(host, request, record) if names_more else observed, ahead)
            risks, plan = _risks(switch, seen, request, record, suggested.names("accept"))
        except HotpathError:
            continue
        if plan.operations or plan.pending:
            options = {**request.options, "accept": [risk for risk in risks if not asked.accepts(risk)]}
            return Gain(request.state, options, exposes=plan.exposes)
    return None


def added_options(switch: Switch[Any], asked: Request, gain: Request) -> dict[str, Any]:
    return {
        name: one for name, one in gain.options.items() if name in switch.options and one != asked.options.get(name)
    }


def _risks(
    switch: Switch[Any], observed: Any, request: Request, record: Record, risks: list[str]
) -> tuple[list[str], Plan]:
    """All that stand in the way, and the plan once they are accepted."""
    accepting = replace(request, options={**request.options, "accept": [*request.names("accept"), *risks]})
    try:
        plan = switch.plan(observed, accepting, record)
    except HotpathError as error:
        risk = getattr(error, "risk", None)
        if not risk or accepting.accepts(risk):
            raise
        return _risks(switch, observed, request, record, [*risks, risk])
    return risks, plan
