"""Docker's networks."""

from __future__ import annotations

from typing import Any

from ...._core.host import Host
from ..model import Network, Networking
from . import cli
from .daemon import Daemon

_OPTION = "com.docker.network.bridge."


def observe(host: Host, found: Daemon) -> Networking:
    networks = {one["Name"]: _read(one) for one in cli.described(host, found.socket, "network")}
    has_bridge = "bridge" in networks and found.settings.get("bridge") != "none"
    return Networking(networks, has_bridge, bool(found.settings.get("userns-remap") or "userns-remap" in found.flags))


def _read(described: dict[str, Any]) -> Network:
    options = described.get("Options") or {}
    return Network(
        described["Driver"],
        options.get(f"{_OPTION}name") or f"br-{described['Id'][:12]}",
        bool(described.get("Internal")),
        options.get(f"{_OPTION}enable_ip_masquerade", "true").lower() not in ("false", "f", "0"),
    )
