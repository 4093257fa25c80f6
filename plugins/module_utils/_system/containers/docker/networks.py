"""Docker's networks."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Sequence

from ...._core.errors import HostError
from ...._core.host import Host

_OPTION = "com.docker.network.bridge."


@dataclass(frozen=True)
class Network:
    driver: str = "bridge"
    # Its interface on the host.
    bridge: str = "docker0"
    is_internal: bool = False
    masquerades: bool = True


def observe(host: Host, client: Sequence[str]) -> dict[str, Network]:
    ids = host.run([*client, "network", "ls", "--quiet", "--no-trunc"]).split()
    if not ids:
        return {}
    output = host.attempt([*client, "network", "inspect", *ids])
    # One that was removed meanwhile fails the command, which still describes the others.
    if output.status != 0 and "not found" not in output.stderr:
        raise HostError(f"Docker did not describe its networks: {output.stderr.strip()[-300:]}")
    return {one["Name"]: _read(one) for one in json.loads(output.stdout)}


def _read(described: dict[str, Any]) -> Network:
    options = described.get("Options") or {}
    return Network(
        described["Driver"],
        options.get(f"{_OPTION}name") or f"br-{described['Id'][:12]}",
        bool(described.get("Internal")),
        options.get(f"{_OPTION}enable_ip_masquerade", "true").lower() not in ("false", "f", "0"),
    )
