"""What inspect reads: every switch in one call, because each call costs a round trip to each host."""

from __future__ import annotations

import contextlib
import json
from dataclasses import asdict
from typing import Any, Mapping

from .._core import lease, machine, status
from .._core.errors import HotpathError
from .._core.host import Host
from .._core.plan import Request
from .register import SWITCHES

# By switch, its module's arguments.
Wanted = Mapping[str, Mapping[str, Any]]


def inspect(host: Host, wanted: Wanted) -> dict[str, Any]:
    return answer(host, wanted, conditions_of(host.glance(), wanted))


def conditions_of(host: Host, wanted: Wanted) -> dict[str, status.Condition]:
    conditions = {}
    gains: dict[str, Request] = {}
    for name, parameters in wanted.items():
        conditions[name] = found = status.condition_of(SWITCHES[name], host, SWITCHES[name].request(parameters), gains)
        gains.update({name: found.gain} if found.gain else {})
    return conditions


def answer(host: Host, wanted: Wanted, conditions: Mapping[str, status.Condition], **more: Any) -> dict[str, Any]:
    gains = {name: one.gain for name, one in conditions.items() if one.gain}
    refusals = {name: one.refusal for name, one in conditions.items() if one.refusal}
    found: dict[str, Any] = {
        "machine": asdict(machine.observe(host)),
        "switches": {name: one.fact for name, one in conditions.items()},
        "refusals": {name: str(refusal) for name, refusal in refusals.items()},
        "risks": {name: getattr(refusal, "risk", None) for name, refusal in refusals.items()},
        "gains": {name: _advice(name, wanted[name], gain) for name, gain in gains.items()},
        "exposes": {name: gain.exposes for name, gain in gains.items()},
    }
    # Only root can read it.
    with contextlib.suppress(HotpathError):
        found["lease"] = lease.notice(host) or None
    # As one text, because Ansible would wrap each of its values anew wherever the controller reads it.
    return {"found": json.dumps({**found, **more})}


def _advice(name: str, parameters: Mapping[str, Any], gain: status.Gain) -> dict[str, Any]:
    options = status.added_options(SWITCHES[name], SWITCHES[name].request(parameters), gain)
    rivals = {"candidates": gain.candidates} if gain.candidates else {}
    return {"state": gain.state, "options": options, "accept": gain.names("accept"), **rivals}
