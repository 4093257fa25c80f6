"""The fact hotpath_container_forwarding."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .observe import Observed
from .options import NO_FILTER, NO_PROXY


def describe(observed: Observed) -> dict[str, Any]:
    daemon, features = observed.daemon, promising(observed)
    if daemon.live:
        bridge_filter = "bridges filtered" if observed.filtering.get("ip") else "bridges not filtered"
        summary = f"{bridge_filter}, {'proxy runs' if observed.proxies else 'no proxy'}"
    else:
        summary = f"{daemon.title} stopped" if daemon.installed else f"no {daemon.title}"
    return {
        "summary": summary,
        "costs_time": bool(features) if daemon.live or not daemon.installed else None,
        "bridge_filter": observed.filtering.get("ip", False) if daemon.live else None,
        "shared_networks": _shared_networks(observed),
        "proxies": len(observed.proxies),
        "loopback_ports": _loopback_ports(observed),
        "promising": features,
    }


def promising(observed: Observed) -> list[str]:
    """A client on the host reaches any published port through the proxy, so one that carries a connection counts."""
    is_filtered = observed.filtering.get("ip") and _shared_networks(observed)
    is_proxied = observed.proxies and (_loopback_ports(observed) or max(observed.proxies) > 0)
    return [name for name, applies in ((NO_FILTER, is_filtered), (NO_PROXY, is_proxied)) if applies]


def _shared_networks(observed: Observed) -> list[str]:
    members = Counter(name for one in observed.running for name in one.networks if name in observed.networks)
    return sorted(name for name, count in members.items() if count > 1)


def _loopback_ports(observed: Observed) -> list[str]:
    bindings = (binding for one in observed.running for binding in one.bindings)
    return [str(one) for one in bindings if one.is_local]
