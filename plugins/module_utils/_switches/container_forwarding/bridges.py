"""What the kernel shows of its bridges, whoever has made them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core.host import Host
from ..._core.plan import LiveChange

# By family. They exist once br_netfilter is loaded, and hold for every bridge of the host.
SYSCTLS = {"ip": "/proc/sys/net/bridge/bridge-nf-call-iptables", "ip6": "/proc/sys/net/bridge/bridge-nf-call-ip6tables"}
DEVICES = "/sys/class/net"


class Bridge(NamedTuple):
    has_ports: bool = False
    # Whether it asks for the firewall itself, whatever the sysctl says.
    insists: bool = False
    routes_localnet: bool = False


@dataclass(frozen=True)
class SetFilter(LiveChange):
    family: str
    before: str
    after: str
    # Of the containers.
    addresses: tuple[str, ...] = field(default=(), repr=False)


def localnet_of(bridge: str) -> str:
    return f"/proc/sys/net/ipv4/conf/{bridge}/route_localnet"


def filtering(host: Host) -> dict[str, bool]:
    """By family. Empty without the module."""
    return {family: text.strip() != "0" for family, path in SYSCTLS.items() if (text := host.read(path))}


def observe(host: Host) -> dict[str, Bridge]:
    return {
        name: Bridge(
            bool(host.names_in(f"{DEVICES}/{name}/brif")),
            (host.read(f"{DEVICES}/{name}/bridge/nf_call_iptables") or "").strip() == "1",
            (host.read(localnet_of(name)) or "").strip() == "1",
        )
        for name in host.names_in(DEVICES)
        if host.exists(f"{DEVICES}/{name}/bridge")
    }
