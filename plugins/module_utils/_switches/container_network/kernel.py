"""What the kernel shows of a container's network, and of the host's."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import dataclass, field

from ..._core.errors import HostError
from ..._core.host import Host
from ..._core.machine import fields
from ..._system.docker.containers import Container
from ..._system.network import socket_parser
from ..._system.network.socket_parser import Listener

_DOCKERS_RESOLVER = "127.0.0.11"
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


def of_container(host: Host, container: Container) -> Inside | None:
    """None where nothing runs."""
    namespace = host.link_target(f"/proc/{container.pid}/ns/net")
    if namespace is None or not container.processes:
        return None
    shared = namespace == host.link_target("/proc/1/ns/net")
    listeners = [one for one in _listeners(host, container.pid) if one.address != _DOCKERS_RESOLVER]
    if shared:
        own = _open_files(host, container)
        listeners = [one for one in listeners if f"socket:[{one.inode}]" in own]
    # Such a socket waits for an answer, such as a name server's.
    first, last = map(int, (host.read("/proc/sys/net/ipv4/ip_local_port_range") or "32768 60999").split())
    published = {binding.name for binding in container.bindings}
    kept = [one for one in listeners if one.protocol == "tcp" or one.name in published or not first <= one.port <= last]
    age = host.now().seconds_since_boot - min(one.started.seconds_since_boot for one in container.processes)
    return Inside(shared, listeners if shared else kept, _capabilities(host, container), age)


def _listeners(host: Host, process: int | str) -> list[Listener]:
    texts = {table: host.read(f"/proc/{process}/net/{table}") or "" for table in socket_parser.TABLES}
    return [one for table, text in texts.items() for one in socket_parser.parse(table, text, sys.byteorder)]


def _open_files(host: Host, container: Container) -> set[str | None]:
    files: set[str | None] = set()
    for process in container.processes:
        folder = f"/proc/{process.pid}/fd"
        # It may have ended meanwhile.
        with contextlib.suppress(HostError):
            files.update(host.link_target(f"{folder}/{name}") for name in host.names_in(folder))
    return files


def _capabilities(host: Host, container: Container) -> list[str]:
    held = 0
    for process in container.processes:
        status = fields(host.read(f"/proc/{process.pid}/status") or "", ":")
        # What starts as root has them all at first, though it may have given them up since.
        held |= int(status.get("CapBnd" if container.starts_as_root else "CapPrm", "0"), 16)
    return [name for bit, name in _CAPABILITIES.items() if held >> bit & 1]
