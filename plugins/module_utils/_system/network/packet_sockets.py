"""Who holds an all-protocol packet socket. The kernel hands each of those a copy of every packet."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass

from ..._core.errors import HostError
from ..._core.host import Host
from ..systemd import processes, units
from . import table_parser

_SERVICE = re.compile(r":/system\.slice/(?:[^/\n]+\.slice/)*([^/\n]+\.service)$", re.MULTILINE)
_DEPENDENTS = ("RequiredBy", "BoundBy", "ConsistsOf")
_DHCP_CLIENT_PORT = ":0044"


@dataclass(frozen=True)
class Holder:
    # Empty where it cannot be seen, as without root.
    program: str
    # Of the device that it listens on, or 0 for all.
    index: int
    # The service that is this program. One that has only started it, as cron does, is not named.
    service: str | None = None
    # The units that would stop with that service.
    dependents: tuple[str, ...] = ()
    has_dhcp_port: bool = False

    @property
    def name(self) -> str:
        return self.service or self.program or "a process that cannot be seen"


def holders(host: Host) -> list[Holder]:
    sockets = table_parser.all_protocol_sockets(host.read("/proc/net/packet") or "")
    found = []
    for pid in sorted(filter(str.isdigit, host.names_in("/proc") if sockets else []), key=int):
        # A busy server has many descriptors, and it started after the daemons that we look for.
        if not sockets:
            break
        inodes = processes.socket_inodes(host, pid)
        with contextlib.suppress(HostError):
            found += [_holder(host, pid, sockets.pop(inode), inodes) for inode in sorted(inodes & sockets.keys())]
    return list(dict.fromkeys([*found, *(Holder("", index) for index in sockets.values())]))


def _holder(host: Host, pid: str, index: int, inodes: set[int]) -> Holder:
    program = _program(host, pid)
    rows = map(str.split, (host.read("/proc/net/udp") or "").splitlines()[1:])
    has_dhcp_port = any(row[1].endswith(_DHCP_CLIENT_PORT) and int(row[9]) in inodes for row in rows)
    if service := _SERVICE.search(host.read(f"/proc/{pid}/cgroup") or ""):
        (unit,) = units.show(host, [service[1]], ["MainPID", *_DEPENDENTS])
        if _program(host, unit.properties.get("MainPID", "0")) == program:
            dependents = tuple(name for kind in _DEPENDENTS for name in unit.properties.get(kind, "").split())
            return Holder(program, index, unit.name, dependents, has_dhcp_port)
    return Holder(program, index, has_dhcp_port=has_dhcp_port)


def _program(host: Host, pid: str) -> str:
    return (host.read(f"/proc/{pid}/comm") or "").strip()
