"""Which services and containers run. A restart succeeds even where the new process exits a moment later."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ...module_utils._core.machine import fields

# Of a service that waits for its socket or timer, and so need not run.
ON_DEMAND = "on demand"
_PROPERTIES = "Id,ActiveState,InvocationID,Result,TriggeredBy"
# Its socket would wake a stopped Docker, and would keep a rollback waiting for one that does not start.
_DOCKER = "systemctl is-active --quiet docker.service && timeout 60 docker"
# In the form of systemctl show.
_CONTAINER = "Id={{.Name}}\nActiveState={{.State.Status}}\nInvocationID={{.State.StartedAt}}\n"


def script(services: Sequence[str], containers: Sequence[str]) -> str:
    commands = [f"systemctl show -p {_PROPERTIES} -- {shlex.join(services)}"] if services else []
    if containers:
        commands.append(f"{_DOCKER} container inspect -f {shlex.quote(_CONTAINER)} -- {shlex.join(containers)}")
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
