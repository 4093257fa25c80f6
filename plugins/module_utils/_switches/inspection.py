"""What inspect reads: every switch in one call, because each call costs a round trip to each host."""

from __future__ import annotations

import contextlib
import json
from dataclasses import asdict
from typing import Any, Collection, Mapping

from .._core import lease, machine, remains, status
from .._core.errors import HotpathError, Refusal
from .._core.host import Host
from .._core.plan import Plan, Request
from .register import SWITCHES

# By switch, its module's arguments.
Wanted = Mapping[str, Mapping[str, Any]]


def inspect(host: Host, wanted: Wanted, asked: Wanted, skipped: Collection[str]) -> dict[str, Any]:
    """`wanted` is what a tuning would try, and `asked` what apply would set."""
    host = host.glance()
    return answer(host, wanted, asked, conditions_of(host, wanted, skipped))


def conditions_of(host: Host, wanted: Wanted, skipped: Collection[str]) -> dict[str, status.Condition]:
    conditions = {}
    gains: dict[str, Request] = {}
    for name, parameters in wanted.items():
        switch, ahead = SWITCHES[name], None if name in skipped else gains
        conditions[name] = found = status.condition_of(switch, host, switch.request(parameters), ahead)
        if found.fact["switched"] is None and not found.fact.get("unconfirmed"):
            _note_remains(host, name, found)
        gains.update({name: found.gain} if found.gain else {})
    return conditions


def _note_remains(host: Host, name: str, found: status.Condition) -> None:
    try:
        remains.require_none(SWITCHES[name], host, found.observed)
    except HotpathError as error:
        found.fact["drifted"] |= isinstance(error, Refusal)
        found.fact["problems"].append(str(error))


def answer(
    host: Host, wanted: Wanted, asked: Wanted, conditions: Mapping[str, status.Condition], **more: Any
) -> dict[str, Any]:
    gains = {name: one.gain for name, one in conditions.items() if one.gain}
    refusals = {name: one.refusal for name, one in conditions.items() if one.refusal}
    found: dict[str, Any] = {
        "machine": asdict(machine.observe(host)),
        "switches": {name: one.fact for name, one in conditions.items()},
        "refusals": {name: str(refusal) for name, refusal in refusals.items()},
        "risks": {name: getattr(refusal, "risk", None) for name, refusal in refusals.items()},
        "gains": {name: _advice(name, wanted[name], gain) for name, gain in gains.items()},
        "exposes": {name: gain.exposes for name, gain in gains.items()},
        "distances": {name: _distance(host, name, one, conditions[name]) for name, one in asked.items()},
        "drained": host.exists(machine.DRAINED),
        "switched_on": [one.record.machine for one in conditions.values() if one.record.machine],
    }
    # Only root can read it.
    with contextlib.suppress(HotpathError):
        found["lease"] = lease.notice(host) or None
    # As one text, because Ansible would wrap each of its values anew wherever the controller reads it.
    return {"found": json.dumps({**found, **more})}


def _distance(host: Host, name: str, parameters: Mapping[str, Any], found: status.Condition) -> dict[str, Any]:
    """What a call of the switch would still have to do."""
    from .._core.lifecycle import Lifecycle

    switch = SWITCHES[name]
    # What was accepted when it was applied need not be among the variables of a mere look.
    earlier = switch.unspent(found.request.names("accept")) if found.request else []
    request = switch.request({**parameters, "accept": [*parameters["accept"], *earlier]})
    try:
        plan = Lifecycle(switch, host).propose(request).plan
    except HotpathError as error:
        plan = Plan(unmet=[str(error)])
    return {
        "changes": [operation.purpose for operation in plan.operations],
        "pending": asdict(plan.pending),
        "obstacles": plan.unmet,
        **{key: plan.returns[key] for key in ("devices", "opens") if key in plan.returns},
    }


def _advice(name: str, parameters: Mapping[str, Any], gain: status.Gain) -> dict[str, Any]:
    options = status.added_options(SWITCHES[name], SWITCHES[name].request(parameters), gain)
    rivals = {"candidates": gain.candidates} if gain.candidates else {}
    return {"state": gain.state, "options": options, "accept": gain.names("accept"), **rivals}
