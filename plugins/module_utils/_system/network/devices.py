"""Network interfaces, and the devices that carry their packets."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.host import Host
from . import cpu_parser, table_parser

VIRTUAL = "virtual"
# The driver of the card that Hyper-V and Azure put above a virtual function.
SYNTHETIC = "hv_netvsc"
FOLDER = "/sys/class/net"
ONLINE_CPUS = "/sys/devices/system/cpu/online"
_CPUS, _NODES = "/sys/devices/system/cpu", "/sys/devices/system/node"


@dataclass(frozen=True)
class Device:
    name: str
    # VIRTUAL where no hardware, real or emulated, stands behind it.
    driver: str
    # By name, the index of the device and of each bond, VLAN or bridge on the way to it.
    path: dict[str, int]


class Place(NamedTuple):
    node: int
    # The lowest CPU of its core.
    core: int


def default_interface(host: Host) -> str | None:
    return table_parser.default_device(host.read("/proc/net/route") or "", host.read("/proc/net/ipv6_route") or "")


def under(host: Host, interface: str) -> list[Device]:
    """The hardware below a bond, VLAN or bridge, or else the interface itself. Empty if it does not exist."""
    index = host.read(f"{FOLDER}/{interface}/ifindex")
    if index is None:
        return []
    path = {interface: int(index)}
    lower = [name[len("lower_") :] for name in host.names_in(f"{FOLDER}/{interface}") if name.startswith("lower_")]
    below = [one for name in lower for one in under(host, name) if one.driver != VIRTUAL]
    hardware = [Device(one.name, one.driver, {**one.path, **path}) for one in below]
    # It can have both: a synthetic card passes the packets on to a virtual function.
    if driver := host.link_target(f"{FOLDER}/{interface}/device/driver"):
        return [Device(interface, os.path.basename(driver), path), *hardware]
    return hardware or [Device(interface, VIRTUAL, path)]


def usable_cpus(host: Host) -> dict[int, Place]:
    """Someone has set the isolated ones aside, so they get no interrupts from us."""

    def listed(path: str) -> list[int]:
        return cpu_parser.from_list(host.read(path) or "")

    nodes = {cpu: node for node in listed(f"{_NODES}/online") for cpu in listed(f"{_NODES}/node{node}/cpulist")}
    return {
        cpu: Place(nodes.get(cpu, 0), min([cpu, *listed(f"{_CPUS}/cpu{cpu}/topology/thread_siblings_list")]))
        for cpu in sorted({*listed(ONLINE_CPUS)} - {*listed(f"{_CPUS}/isolated")})
    }
