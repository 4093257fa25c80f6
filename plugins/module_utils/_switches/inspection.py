"""What inspect reads: every switch in one call, because each call costs a round trip to each host."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any, Mapping

from .._core import machine, status
from .._core.host import Host
from .register import SWITCHES


def inspect(host: Host, wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    facts, refusals, risks = {}, {}, {}
    for name, parameters in wanted.items():
        switch = SWITCHES[name]
        found = status.condition_of(switch, host, switch.request(parameters), try_out=True)
        facts[name] = found.fact
        if found.refusal:
            refusals[name], risks[name] = str(found.refusal), getattr(found.refusal, "risk", None)
    answer = {"machine": asdict(machine.observe(host)), "switches": facts, "refusals": refusals, "risks": risks}
    # As one text, because Ansible would wrap each of its values anew wherever the controller reads it.
    return {"found": json.dumps(answer)}
