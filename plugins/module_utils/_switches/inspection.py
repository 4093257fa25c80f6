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


def inspect(host: Host, wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    facts, refusals, risks, exposes = {}, {}, {}, {}
    advice: dict[str, dict[str, Any]] = {}
    gains: dict[str, Request] = {}
    for name, parameters in wanted.items():
        switch = SWITCHES[name]
        asked = switch.request(parameters)
        found = status.condition_of(switch, host, asked, gains)
        facts[name] = found.fact
        if found.gain:
            gains[name], exposes[name] = found.gain, found.gain.exposes
            options = status.added_options(switch, asked, found.gain)
            advice[name] = {"state": found.gain.state, "options": options, "accept": found.gain.names("accept")}
            advice[name].update({"candidates": found.gain.candidates} if found.gain.candidates else {})
        if found.refusal:
            refusals[name], risks[name] = str(found.refusal), getattr(found.refusal, "risk", None)
    answer: dict[str, Any] = {
        "machine": asdict(machine.observe(host)),
        "switches": facts,
        "refusals": refusals,
        "risks": risks,
    }
    # Only root can read it.
    with contextlib.suppress(HotpathError):
        answer["lease"] = lease.notice(host) or None
    # As one text, because Ansible would wrap each of its values anew wherever the controller reads it.
    return {"found": json.dumps({**answer, "gains": advice, "exposes": exposes})}
