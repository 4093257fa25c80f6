"""Services and their running processes."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from typing import Sequence

from .._core.errors import HostError, Refusal
from .._core.host import Host, Moment
from .._core.machine import fields
from .._core.plan import Request
from .._core.record import Record
from . import units

# The unified hierarchy, then the hybrid and legacy layouts.
_CGROUP_MOUNTS = ("/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd")
_SET_UP_SECONDS = 10
_STOPPED_AT = "InactiveEnterTimestampMonotonic"


@dataclass(frozen=True)
class Process:
    pid: int
    started: Moment
    seccomp_mode: int


@dataclass(frozen=True)
class Service:
    unit: units.Unit
    processes: list[Process]
    # In this request, rather than only in the journal.
    named: bool = True
    failed_at: Moment | None = None


def observe(host: Host, request: Request, record: Record, properties: Sequence[str] = ()) -> list[Service]:
    """The services of this request and those that earlier ones left in the journal."""
    typed = [] if request.state == "original" else request.names("services")
    names = [*map(units.service_name, typed), *record.things("services")]
    services: dict[str, Service] = {}
    for index, unit in enumerate(units.show(host, names, ["ControlGroup", "MainPID", _STOPPED_AT, *properties])):
        if unit.name not in services:
            failed_at = Moment(host.now().boot_id, int(unit.properties[_STOPPED_AT]) / 1e6) if unit.failed else None
            services[unit.name] = Service(unit, _processes_of(host, unit), index < len(typed), failed_at)
    return list(services.values())


def require_known(services: Sequence[Service], record: Record) -> None:
    """A typo must not pass for a success. A service that was removed after our change is no typo."""
    for service in services:
        unit = service.unit
        if service.named and not unit.loaded and unit.name not in record.things("services"):
            raise Refusal(
                f"systemd has no service {unit.name} (it is {unit.properties.get('LoadState')}). "
                "Check its spelling and letter case with 'systemctl list-units --type=service'."
            )


def read_process(host: Host, pid: int, boot_id: str) -> Process | None:
    """None for a process that has ended meanwhile."""
    status, stat = host.read(f"/proc/{pid}/status"), host.read(f"/proc/{pid}/stat")
    if not status or not stat:
        return None
    started = Moment(boot_id, start_ticks(stat) / os.sysconf("SC_CLK_TCK"))
    return Process(pid, started, int(fields(status, ":").get("Seccomp", "0")))


def start_ticks(stat: str) -> int:
    # The 22nd field. The second is the program's name, which may hold spaces and brackets.
    return int(stat.rpartition(")")[2].split()[19])


def _processes_of(host: Host, unit: units.Unit) -> list[Process]:
    group = unit.properties.get("ControlGroup")
    if not group:
        return []
    folders = [mount + group for mount in _CGROUP_MOUNTS if host.exists(f"{mount}{group}/cgroup.procs")]
    if not folders:
        raise HostError(f"Could not find the control group of {unit.name} under /sys/fs/cgroup.")
    _await_exec(host, int(unit.properties.get("MainPID", "0")))
    boot_id = host.now().boot_id
    processes = (read_process(host, pid, boot_id) for pid in sorted(_members(host, folders[0])))
    return [process for process in processes if process]


def _await_exec(host: Host, pid: int) -> None:
    """A restart returns once systemd has forked. The filter comes later, just before the program itself starts."""
    while os.path.basename(host.resolve(f"/proc/{pid}/exe")) in ("systemd", "systemd-executor"):
        now = host.now()
        process = read_process(host, pid, now.boot_id)
        if process is None or now.seconds_since_boot - process.started.seconds_since_boot > _SET_UP_SECONDS:
            return
        time.sleep(0.05)


def _members(host: Host, folder: str) -> set[int]:
    pids = set(map(int, (host.read(f"{folder}/cgroup.procs") or "").split()))
    for name in host.names_in(folder):
        if host.exists(f"{folder}/{name}/cgroup.procs"):
            pids |= _members(host, f"{folder}/{name}")
    return pids
