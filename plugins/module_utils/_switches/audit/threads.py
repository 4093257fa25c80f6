"""When each thread on the host started. /proc does not show whether one is audited, so its age has to."""

from __future__ import annotations

import os
import re

from ..._core.host import Host, Moment
from ..._system.systemd import processes

CONTAINER = "the container "
_KERNEL_THREAD = 0x00200000


def observe(host: Host) -> dict[str, list[Moment]]:
    """By what they belong to. Those that serve only this run are left out: they end with it."""
    boot_id, ours = host.now().boot_id, _callers(host)
    login = (host.read("/proc/self/loginuid") or "").strip()
    starts: dict[str, list[Moment]] = {}
    for pid in (int(name) for name in host.names_in("/proc") if name.isdigit()):
        stat, groups = _stat(host, pid), host.read(f"/proc/{pid}/cgroup")
        if not stat or not groups or pid in ours or int(stat[6]) & _KERNEL_THREAD:
            continue
        # One that has ended waits for its parent. Its first thread looks the same while others run on.
        has_ended = stat[0] in "ZX" and int(stat[17]) <= 1
        if not has_ended and (owner := owner_of(groups, login)):
            starts.setdefault(owner, []).extend(processes.thread_starts(host, pid, boot_id))
    return starts


def owner_of(groups: str, login: str) -> str | None:
    """From /proc/PID/cgroup. None for our own units, and for the manager that systemd starts for our login."""
    paths = re.findall(r"^\d+:(?:name=systemd)?:(.*)", groups, re.MULTILINE)
    path = max(paths, key=len, default="/")
    if container := re.search(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", path):
        return CONTAINER + container[1]
    unit = next((part for part in path.split("/") if part.endswith((".service", ".scope"))), "processes outside units")
    is_ours = unit.startswith("hotpath-") or path.endswith(f"/user@{login}.service/init.scope")
    return None if is_ours else "systemd" if unit == "init.scope" else unit


def _callers(host: Host) -> set[int]:
    """This process and those that it came from, short of the daemon that took the connection."""
    pids, pid = {os.getpid()}, os.getppid()
    while (stat := _stat(host, pid)) and int(stat[1]) > 1:
        pids.add(pid)
        pid = int(stat[1])
    return pids


def _stat(host: Host, pid: int) -> list[str]:
    """The fields after the program's name: the state, the parent, the flags at 6, and the threads at 17."""
    return (host.read(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
