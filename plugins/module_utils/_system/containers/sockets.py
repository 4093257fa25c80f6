"""What the kernel shows of a container's network, and of the host's."""

from __future__ import annotations

import sys
import time
from dataclasses import dataclass, field, replace
from typing import Iterable

from ..._core.host import Host
from ..._core.machine import fields
from ..network import socket_parser
from ..network.socket_parser import Listener
from ..systemd import processes
from .model import Container

# How long a new container may take to listen.
STARTING_SECONDS = 60
_ANSWER_SECONDS = 0.5
_CAPABILITIES = {10: "NET_BIND_SERVICE", 12: "NET_ADMIN", 13: "NET_RAW"}


@dataclass(frozen=True)
class Inside:
    """A container that runs."""

    shares_host_network: bool
    listeners: list[Listener] = field(default_factory=list)
    # Those that bear on the network.
    capabilities: list[str] = field(default_factory=list)
    age_seconds: float = 0


@dataclass(frozen=True)
class HostNetwork:
    listeners: list[Listener] = field(default_factory=list)
    first_unprivileged_port: int = 1024
    has_ipv6: bool = False
    has_global_ipv6: bool = False


def of_host(host: Host) -> HostNetwork:
    addresses = [line.split() for line in (host.read("/proc/net/if_inet6") or "").splitlines()]
    scopes = {one[3] for one in addresses if one[-1] != "lo"}
    first = int(host.read("/proc/sys/net/ipv4/ip_unprivileged_port_start") or 1024)
    return HostNetwork(_listeners(host, "self"), first, bool(scopes), "00" in scopes)


def of_containers(host: Host, containers: Iterable[Container]) -> dict[str, Inside]:
    """Of those that run. A UDP socket that only waits for one answer, such as a name server's, is soon gone."""
    found = [(one, inside) for one in containers if (inside := of_container(host, one))]
    doubtful = [(one, inside) for one, inside in found if _unpublished_udp(one, inside)]
    time.sleep(_ANSWER_SECONDS if doubtful else 0)
    insides = {one.name: inside for one, inside in found}
    for one, inside in doubtful:
        # A container that has stopped meanwhile shows none, which proves nothing.
        later = _listeners(host, one.pid)
        gone = _unpublished_udp(one, inside).difference(later) if host.exists(f"/proc/{one.pid}") else set()
        insides[one.name] = replace(inside, listeners=[each for each in inside.listeners if each not in gone])
    return insides


def _unpublished_udp(container: Container, inside: Inside) -> set[Listener]:
    published = {binding.name for binding in container.bindings}
    return {one for one in inside.listeners if one.protocol == "udp" and one.name not in published}


def of_container(host: Host, container: Container) -> Inside | None:
    namespace = host.link_target(f"/proc/{container.pid}/ns/net")
    if namespace is None or not container.processes:
        return None
    shared = namespace == host.link_target("/proc/1/ns/net")
    listeners = [one for one in _listeners(host, container.pid) if one.address != container.resolver]
    if shared:
        own = {inode for one in container.processes for inode in processes.socket_inodes(host, one.pid)}
        listeners = [one for one in listeners if one.inode in own]
    age = host.now().seconds_since_boot - min(one.started.seconds_since_boot for one in container.processes)
    return Inside(shared, listeners, _capabilities(host, container), age)


def _listeners(host: Host, process: int | str) -> list[Listener]:
    texts = {table: host.read(f"/proc/{process}/net/{table}") or "" for table in socket_parser.TABLES}
    return [one for table, text in texts.items() for one in socket_parser.parse(table, text, sys.byteorder)]


def _capabilities(host: Host, container: Container) -> list[str]:
    held = 0
    for process in container.processes:
        status = fields(host.read(f"/proc/{process.pid}/status") or "", ":")
        # What starts as root has them all at first, though it may have given them up since.
        held |= int(status.get("CapBnd" if container.starts_as_root else "CapPrm", "0"), 16)
    return [name for bit, name in _CAPABILITIES.items() if held >> bit & 1]
