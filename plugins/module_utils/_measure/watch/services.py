"""Finds the service: the units and containers that listen, and that did a good part of the work."""

from __future__ import annotations

import contextlib
import os
import sys
from collections import Counter, defaultdict
from itertools import islice, takewhile
from typing import Iterator, Mapping

from ..._core.costs import Service
from ..._core.errors import HotpathError
from ..._core.host import Host
from ..._system.containers import register
from ..._system.containers.model import Container
from ..._system.network import socket_parser
from ..._system.systemd import processes
from .growth import Process

_LEAST_PERCENT = 3
# A server opens its listening sockets before its connections, of which it may have a million.
_FIRST_FILES = 256
_OF_THE_SYSTEM = ("systemd", "ssh", "dbus", "rsyslog", "syslog", "auditd", "user@")
_LISTENS, _ACCEPTS = "0A", "00010000"


def find(host: Host, percents: Mapping[str, float], running: Mapping[tuple[int, int], Process]) -> list[Service]:
    """The percents are by owner. The busiest comes first."""
    members: dict[str, dict[int, str]] = defaultdict(dict)
    # The oldest first.
    for (pid, dummy), process in sorted(running.items(), key=lambda item: item[0][::-1]):
        members[process.owner][pid] = process.name
    busy = _busy({owner: percents.get(owner, 0) for owner in members}, members)
    containers = _containers(host) if any(name.startswith(processes.CONTAINER) for name in busy) else {}
    found = []
    for owner in busy:
        own, percent = members[owner], min(percents[owner], 100)
        if (ports := _ports(host, own)) is None:
            continue
        is_filtered = any(one and one.seccomp_mode for one in (processes.read(host, pid, "") for pid in own))
        if container := containers.get(owner):
            published = [one.host_port for one in container.bindings if one.protocol == "tcp" and not one.is_local]
            ports = ports if container.network_mode == "host" else sorted(set(published))
            found.append(Service("container", container.name, percent, ports, is_filtered, container.project))
        elif owner.endswith(".service"):
            found.append(Service("unit", owner, percent, ports, is_filtered))
        else:
            ports = [] if owner.startswith(processes.CONTAINER) else ports
            found.append(Service("program", _program(own), percent, ports, is_filtered))
    return found


def _busy(percents: Mapping[str, float], members: Mapping[str, Mapping[int, str]]) -> list[str]:
    """Replicas, which run the same program, count together."""
    engines = [unit for engine in register.ENGINES for unit in engine.guarded]
    owners = [name for name in percents if name and not name.startswith(_OF_THE_SYSTEM) and name not in engines]
    alike = defaultdict(list)
    for owner in owners:
        alike[_program(members[owner])].append(percents[owner])
    peers = {owner: alike[_program(members[owner])] for owner in owners}
    busy = [name for name, own in peers.items() if sum(own) >= _LEAST_PERCENT and percents[name] >= max(own) / 10]
    return sorted(busy, key=lambda name: -percents[name])


def _program(members: Mapping[int, str]) -> str:
    return Counter(members.values()).most_common(1)[0][0]


def _containers(host: Host) -> dict[str, Container]:
    found = {}
    for engine in register.installed(host):
        with contextlib.suppress(HotpathError):
            live = engine.observe(host).live
            found.update({processes.CONTAINER + one.id[:12]: one for one in live.containers} if live else {})
    return found


def _ports(host: Host, pids: Mapping[int, str]) -> list[int] | None:
    """Its TCP ports beyond loopback. None unless it listens on anything."""
    inodes, first = {inode for pid in pids for inode in _first_sockets(pid)}, next(iter(pids))
    if not inodes:
        return None
    texts = {table: _listening_rows(first, table) for table in ("tcp", "tcp6")}
    texts.update({table: host.read(f"/proc/{first}/net/{table}") or "" for table in ("udp", "udp6")})
    every = (one for table, text in texts.items() for one in socket_parser.parse(table, text, sys.byteorder))
    if own := [one for one in every if one.inode in inodes]:
        return sorted({one.port for one in own if one.protocol == "tcp" and not one.is_local})
    rows = map(str.split, (host.read(f"/proc/{first}/net/unix") or "").splitlines())
    return [] if any(row[3:4] == [_ACCEPTS] and int(row[6]) in inodes for row in rows) else None


def _first_sockets(pid: int) -> Iterator[int]:
    # It may have ended, or be another user's.
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as files:
        for file in islice(files, _FIRST_FILES):
            with contextlib.suppress(OSError):
                if (link := os.readlink(file.path)).startswith("socket:["):
                    yield int(link[len("socket:[") : -1])


def _listening_rows(pid: int, table: str) -> str:
    """They come first. To list the connections after them would take a busy host seconds."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/net/{table}", encoding="ascii") as rows:
        return "".join([next(rows), *takewhile(lambda row: row.split()[3] == _LISTENS, rows)])
    return ""
