"""The Compose files that make a kept change survive the owner's next deployment."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from .log.history import OVERRIDE
from .log.standing import Standing

_HEADER = """\
# It makes the kept steps permanent for the Compose project {project}, and needs Compose 2.24.4 or later.
# Give it as the last --file of each deployment. Leave it out again before you run hotpath.linux.restore.
"""
_ON_THE_HOSTS_NETWORK = """\
# On the host's network, a port that was not published is open unless a rule closes it. hotpath.linux.apply writes
# that rule, so run it on each host, and on a new one before it is reachable. A service that is missing here, as one
# behind a profile may be, cannot reach the others.
"""


def override_files(standing: Standing) -> dict[str, str]:
    """By name, one for each project."""
    projects: dict[str, dict[str, dict[str, Any]]] = {}
    shared = tuple(standing.shared_parts())
    for plan in (canary.plan for canary in standing.canaries.values()):
        for switch, step in plan.deciding(shared).items():
            for project, services in plan.step(step).compose_overrides.get(switch, {}).items():
                for service, keys in services.items():
                    projects.setdefault(project, {}).setdefault(service, {}).update(keys)
    safe = {re.sub(r"[^\w-]", "_", project, flags=re.ASCII): services for project, services in projects.items()}
    return {OVERRIDE.replace("*", project): _text(project, services) for project, services in sorted(safe.items())}


def _text(project: str, services: Mapping[str, Mapping[str, Any]]) -> str:
    moves = any("network_mode" in keys for keys in services.values())
    lines = ["services:"]
    for service, keys in sorted(services.items()):
        lines += [f"  {_quoted(service)}:", *(f"    {_plain(key)}: {_quoted(value)}" for key, value in keys.items())]
    return _HEADER.format(project=project) + _ON_THE_HOSTS_NETWORK * moves + "".join(f"{line}\n" for line in lines)


def _plain(key: str) -> str:
    return key if key.isidentifier() else _quoted(key)


def _quoted(value: object) -> str:
    """None takes away what the owner's files say. Compose would fill in a variable after a single dollar sign."""
    return "!reset []" if value is None else json.dumps(value).replace("$", "$$")
