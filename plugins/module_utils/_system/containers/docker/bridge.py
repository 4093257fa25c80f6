"""Docker's default bridge, and what depends on its addresses."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Collection

from ...._core.host import Host
from ..inspect_parser import addresses_by_part, addresses_in
from . import cli
from .daemon import Daemon

_RESOLVER = "/etc/resolv.conf"
# These settings give the bridge its addresses, or matter only to containers on it.
_DEFINING = ("bip", "bip6", "fixed-cidr", "fixed-cidr-v6", "default-gateway", "default-gateway-v6")


@dataclass(frozen=True)
class Bridge:
    exists: bool = True
    # The host's own.
    addresses: tuple[str, ...] = ()
    # By place outside the daemon's settings, the addresses that it names. The texts stay out, as they hold secrets.
    named: dict[str, set[str]] = field(default_factory=dict)


def observe(host: Host, found: Daemon) -> Bridge:
    network = next((one for one in cli.described(host, found.socket, "network") if one["Name"] == "bridge"), None)
    if network is None:
        return Bridge(exists=False)
    # After its first start, a daemon may show only the subnet.
    pools = network["IPAM"]["Config"] or []
    addresses = tuple(one.get("Gateway") or str(ipaddress.ip_network(one["Subnet"])[1]) for one in pools)
    servers = re.findall(r"^nameserver\s+(\S+)", host.read(_RESOLVER) or "", re.MULTILINE)
    named = {_RESOLVER: addresses_in(servers)}
    for one in cli.containers(host, found.socket):
        for part, its in addresses_by_part(one).items():
            named[f"{part} of the container {one['Name'].lstrip('/')}"] = its
    return Bridge(True, addresses, named)


def dependants(bridge: Bridge, found: Daemon) -> list[str]:
    """The places that name an address which goes with the bridge. Docker leaves a bridge of the owner's alone."""
    given = {**found.settings, **{name: values[-1] for name, values in found.flags.items()}}
    if given.get("bridge") not in (None, "", "docker0"):
        return []
    own = addresses_in([*bridge.addresses, *(str(given.get(name)).partition("/")[0] for name in ("bip", "bip6"))])
    places: dict[str, Collection[str]] = {
        **{f"{key} in {found.path}": addresses_in(one) for key, one in found.settings.items() if key not in _DEFINING},
        **{f"dockerd's flag --{key}": addresses_in(one) for key, one in found.flags.items() if key not in _DEFINING},
        **bridge.named,
    }
    return [f"{place} ({', '.join(sorted(own & {*named}))})" for place, named in places.items() if own & {*named}]
