"""Which services and containers run. A restart succeeds even where the new process exits a moment later."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ...module_utils._core.machine import fields
from ...module_utils._system.containers.register import ENGINES

# Of a service that waits for its socket or timer, and so need not run.
ON_DEMAND = "on demand"
_PROPERTIES = "Id,ActiveState,InvocationID,Result,TriggeredBy"


def script(services: Sequence[str], containers: Sequence[str]) -> str:
    commands = [f"systemctl show -p {_PROPERTIES} -- {shlex.join(services)}"] if services else []
    commands += [engine.liveness(containers) for engine in ENGINES if containers]
    return "".join(f"{command} 2>/dev/null; echo; " for command in commands) + "true"


def parse(printed: str) -> dict[str, str]:
    """By name, a word that changes whenever the thing starts anew."""
    running = {}
    for thing in (fields(block, "=") for block in printed.split("\n\n")):
        name = thing.get("Id", "").removeprefix("/")
        if thing.get("ActiveState") in ("active", "reloading", "running"):
            running[name] = thing.get("InvocationID", "")
        elif thing.get("TriggeredBy") and thing.get("Result") == "success":
            running[name] = ON_DEMAND
    return running
