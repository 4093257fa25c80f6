"""Asks Docker through its command line, which needs no HTTP client to be compiled."""

from __future__ import annotations

import json
from typing import Any

from ...._core.errors import HostError
from ...._core.host import Host

_GONE = {"container": "No such container", "network": "not found"}


def command(socket: str) -> list[str]:
    # Named, because root's context or DOCKER_HOST may point at another machine.
    return ["timeout", "60", "docker", f"--host={socket}"]


def described(host: Host, socket: str, kind: str, *listing: str) -> list[dict[str, Any]]:
    """Every container, or every network."""
    ids = host.run([*command(socket), kind, "ls", "--quiet", "--no-trunc", *listing]).split()
    if not ids:
        return []
    output = host.attempt([*command(socket), kind, "inspect", *ids])
    # One that was removed meanwhile fails the command, which still describes the others.
    if output.status != 0 and _GONE[kind] not in output.stderr:
        raise HostError(f"Docker did not describe its {kind}s: {output.stderr.strip()[-300:]}")
    return list(json.loads(output.stdout))
