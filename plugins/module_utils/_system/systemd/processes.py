"""The running processes and their threads, of a control group or of the whole host."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Sequence

from ..._core.errors import HostError
from ..._core.host import Host, Moment
from ..._core.machine import fields

# The unified hierarchy, then the hybrid and legacy layouts.
_CGROUP_MOUNTS = ("/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd")
CONTAINER = "the container "
_KERNEL_THREAD = 0x00200000


@dataclass(frozen=True)
class Process:
    pid: int
    started: Moment
    seccomp_mode: int
    no_new_privileges: bool = False
    # Its AppArmor profile or SELinux context, where one confines it.
    confinement: str | None = None
    program: str = ""


def is_filtered(processes: Sequence[Process]) -> bool | None:
    """None where nothing runs."""
    return any(process.seccomp_mode for process in processes) if processes else None


def in_group(host: Host, group: str, owner: str) -> list[Process]:
    """Empty if the group has just ended, as that of a service that keeps crashing does. Its parent stays."""
    parent = os.path.dirname(group)
    folders = [mount + group for mount in _CGROUP_MOUNTS if host.exists(f"{mount}{parent}/cgroup.procs")]
    if not folders:
        raise HostError(f"Could not find the control group of {owner} under /sys/fs/cgroup.")
    boot_id = host.now().boot_id
    pids = {pid for folder in folders for pid in _members(host, folder)}
    processes = (read(host, pid, boot_id) for pid in sorted(pids))
    return [process for process in processes if process]


def of_container(host: Host, pid: int, container_id: str, name: str) -> list[Process]:
    """Every engine puts the ID in the group's name. An init in the container sits deeper."""
    if not pid:
        return []
    group = re.search(rf":(/.*?{container_id}[^/\n]*)", host.read(f"/proc/{pid}/cgroup") or "")
    main = read(host, pid, host.now().boot_id)
    return in_group(host, group[1], name) if group else [main] if main else []


def named(host: Host, *programs: str) -> dict[int, str]:
    """By process, its name, where that starts with one of these."""
    names = {int(pid): host.read(f"/proc/{pid}/comm") or "" for pid in filter(str.isdigit, host.names_in("/proc"))}
    return {pid: name.strip() for pid, name in names.items() if name.startswith(programs)}


def parent_of(host: Host, pid: int) -> int:
    return int((_stat(host, pid) or "00")[1])


def cpu_seconds(host: Host, pid: int) -> float:
    return sum(map(int, _stat(host, pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def cpu_use(host: Host, pid: int) -> tuple[str, int, int, int]:
    """Its name, its start, its own ticks, and those of its children that have ended."""
    before, dummy, rest = (host.read(f"/proc/{pid}/stat") or "").rpartition(")")
    ticks = list(map(int, rest.split()[11:20]))
    return before.partition("(")[2], sum(ticks[8:]), sum(ticks[:2]), sum(ticks[2:4])


def read(host: Host, pid: int, boot_id: str) -> Process | None:
    """None for a process that has ended meanwhile."""
    status, started = host.read(f"/proc/{pid}/status"), _start(host, pid, boot_id)
    if not status or not started:
        return None
    values = fields(status, ":")
    mode, is_flagged = int(values.get("Seccomp", "0")), values.get("NoNewPrivs") == "1"
    return Process(pid, started, mode, is_flagged, _label(host, pid), values.get("Name", ""))


def thread_starts(host: Host, pid: int, boot_id: str) -> list[Moment]:
    starts = (_start(host, f"{pid}/task/{thread}", boot_id) for thread in host.names_in(f"/proc/{pid}/task"))
    return [start for start in starts if start]


def socket_inodes(host: Host, pid: int | str) -> set[int]:
    try:
        links = [host.link_target(f"/proc/{pid}/fd/{name}") or "" for name in host.names_in(f"/proc/{pid}/fd")]
    except HostError:
        # It has ended meanwhile, or is another user's.
        return set()
    return {int(link[len("socket:[") : -1]) for link in links if link.startswith("socket:[")}


def confinement_of(label: str) -> str | None:
    """AppArmor gives 'profile (mode)', SELinux 'user:role:type:level'. Each has its words for none."""
    label = label.strip("\0\n")
    selinux_type = label.split(":")[2] if label.count(":") >= 2 else ""
    unconfined = label in ("", "kernel", "unconfined") or label.endswith("(unconfined)")
    return None if unconfined or selinux_type.startswith("unconfined_") or selinux_type == "spc_t" else label


def _stat(host: Host, task: int | str) -> list[str]:
    """The fields after the program's name, which may hold spaces and brackets. Empty once the task has ended.

    The state, the parent, the flags at 6, the CPU times at 11 and 12, the threads at 17, and the start at 19.
    """
    return (host.read(f"/proc/{task}/stat") or "").rpartition(")")[2].split()


def _start(host: Host, task: int | str, boot_id: str) -> Moment | None:
    stat = _stat(host, task)
    return Moment(boot_id, int(stat[19]) / os.sysconf("SC_CLK_TCK")) if stat else None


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


def threads_by_owner(host: Host) -> dict[str, list[Moment]]:
    """When each started. Those that serve only this run are left out: they end with it."""
    boot_id, ours = host.now().boot_id, _callers(host)
    login = (host.read("/proc/self/loginuid") or "").strip()
    starts: dict[str, list[Moment]] = {}
    for pid in map(int, filter(str.isdigit, host.names_in("/proc"))):
        stat, groups = _stat(host, pid), host.read(f"/proc/{pid}/cgroup")
        if not stat or not groups or pid in ours or int(stat[6]) & _KERNEL_THREAD:
            continue
        # One that has ended waits for its parent. Its first thread looks the same while others run on.
        has_ended = stat[0] in "ZX" and int(stat[17]) <= 1
        if not has_ended and (owner := owner_of(groups, login)):
            starts.setdefault(owner, []).extend(thread_starts(host, pid, boot_id))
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
    found, pid = {os.getpid()}, os.getppid()
    while (stat := _stat(host, pid)) and int(stat[1]) > 1:
        found.add(pid)
        pid = int(stat[1])
    return found
