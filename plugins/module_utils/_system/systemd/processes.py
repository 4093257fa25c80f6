"""The running processes of a control group."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Sequence

from ..._core.errors import HostError
from ..._core.host import Host, Moment
from ..._core.machine import fields

# The unified hierarchy, then the hybrid and legacy layouts.
_CGROUP_MOUNTS = ("/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd")


@dataclass(frozen=True)
class Process:
    pid: int
    started: Moment
    seccomp_mode: int
    no_new_privileges: bool = False
    # Its AppArmor profile or SELinux context, where one confines it.
    confinement: str | None = None


def is_filtered(processes: Sequence[Process]) -> bool | None:
    """None where nothing runs."""
    return any(process.seccomp_mode for process in processes) if processes else None


def in_group(host: Host, group: str, owner: str) -> list[Process]:
    folders = [mount + group for mount in _CGROUP_MOUNTS if host.exists(f"{mount}{group}/cgroup.procs")]
    if not folders:
        raise HostError(f"Could not find the control group of {owner} under /sys/fs/cgroup.")
    boot_id = host.now().boot_id
    processes = (read(host, pid, boot_id) for pid in sorted(_members(host, folders[0])))
    return [process for process in processes if process]


def read(host: Host, pid: int, boot_id: str) -> Process | None:
    """None for a process that has ended meanwhile."""
    status, started = host.read(f"/proc/{pid}/status"), _start(host, f"/proc/{pid}", boot_id)
    if not status or not started:
        return None
    values = fields(status, ":")
    return Process(pid, started, int(values.get("Seccomp", "0")), values.get("NoNewPrivs") == "1", _label(host, pid))


def thread_starts(host: Host, pid: int, boot_id: str) -> list[Moment]:
    folder = f"/proc/{pid}/task"
    starts = (_start(host, f"{folder}/{thread}", boot_id) for thread in host.names_in(folder))
    return [start for start in starts if start]


def socket_inodes(host: Host, pid: int | str) -> set[int]:
    try:
        links = [host.link_target(f"/proc/{pid}/fd/{name}") or "" for name in host.names_in(f"/proc/{pid}/fd")]
    except HostError:
        # It has ended meanwhile, or is another user's.
        return set()
    return {int(link[len("socket:[") : -1]) for link in links if link.startswith("socket:[")}


def start_ticks(stat: str) -> int:
    # The 22nd field. The second is the program's name, which may hold spaces and brackets.
    return int(stat.rpartition(")")[2].split()[19])


def confinement_of(label: str) -> str | None:
    """AppArmor gives 'profile (mode)', SELinux 'user:role:type:level'. Each has its words for none."""
    label = label.strip("\0\n")
    selinux_type = label.split(":")[2] if label.count(":") >= 2 else ""
    unconfined = label in ("", "kernel", "unconfined") or label.endswith("(unconfined)")
    return None if unconfined or selinux_type.startswith("unconfined_") or selinux_type == "spc_t" else label


def _start(host: Host, folder: str, boot_id: str) -> Moment | None:
    stat = host.read(f"{folder}/stat")
    return Moment(boot_id, start_ticks(stat) / os.sysconf("SC_CLK_TCK")) if stat else None


def _label(host: Host, pid: int) -> str | None:
    try:
        return confinement_of(host.read(f"/proc/{pid}/attr/current") or "")
    except HostError:
        # The file answers EINVAL on a kernel that runs neither.
        return None


def _members(host: Host, folder: str) -> set[int]:
    pids = set(map(int, (host.read(f"{folder}/cgroup.procs") or "").split()))
    for name in host.names_in(folder):
        if host.exists(f"{folder}/{name}/cgroup.procs"):
            pids |= _members(host, f"{folder}/{name}")
    return pids
