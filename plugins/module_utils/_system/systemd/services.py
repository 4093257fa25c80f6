"""Services and their running processes."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from typing import Sequence

from ..._core.errors import Refusal
from ..._core.host import Host, Moment
from ..._core.plan import Request
from ..._core.record import Record
from . import processes, units
from .processes import Process

_SET_UP_SECONDS = 10
_STOPPED_AT = "InactiveEnterTimestampMonotonic"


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
                "Check its spelling and letter case with 'systemctl list-units --all --type=service'."
            )


def _processes_of(host: Host, unit: units.Unit) -> list[Process]:
    group = unit.properties.get("ControlGroup")
    if not group:
        return []
    _await_exec(host, int(unit.properties.get("MainPID", "0")))
    return processes.in_group(host, group, unit.name)


def _await_exec(host: Host, pid: int) -> None:
    """A restart returns once systemd has forked. The filter comes later, just before the program itself starts."""
    while os.path.basename(host.resolve(f"/proc/{pid}/exe")) in ("systemd", "systemd-executor"):
        now = host.now()
        process = processes.read(host, pid, now.boot_id)
        if process is None or now.seconds_since_boot - process.started.seconds_since_boot > _SET_UP_SECONDS:
            return
        time.sleep(0.05)
