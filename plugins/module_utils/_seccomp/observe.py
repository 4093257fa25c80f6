"""Reads which filters services are configured with, and which their processes carry."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._core.host import Host
from .._core.plan import Request
from .._core.record import Record
from .._systemd import processes, services
from .._systemd.units import UNIT_DIRECTORY
from .directives import DIRECTIVES, in_force


@dataclass(frozen=True)
class Observed:
    services: list[services.Service]
    # Our drop-in's content, by service.
    drop_ins: dict[str, str | None]
    init_is_filtered: bool


def drop_in_path(service: str) -> str:
    # Drop-ins apply in name order, and ours must come last.
    return f"{UNIT_DIRECTORY}/{service}.d/zz-hotpath-seccomp.conf"


def observe(host: Host, request: Request, record: Record) -> Observed:
    found = services.observe(host, request, record, ["DynamicUser", *(one.name for one in DIRECTIVES)])
    init = processes.read(host, 1, host.now().boot_id)
    drop_ins = {service.unit.name: host.read(drop_in_path(service.unit.name)) for service in found}
    return Observed(found, drop_ins, bool(init and init.seccomp_mode))


def is_filtered(service: services.Service) -> bool | None:
    return any(process.seccomp_mode for process in service.processes) if service.processes else None


def describe(observed: Observed) -> dict[str, Any]:
    states = [is_filtered(service) for service in observed.services]
    words = {True: "filtered", False: "unfiltered", None: "not running"}
    summaries = [
        f"{service.unit.name} {words[state] if service.unit.loaded else 'not found'}"
        for service, state in zip(observed.services, states)
    ]
    return {
        "summary": ", ".join(summaries) or "no service named",
        "costs_time": True if any(states) else False if states and None not in states else None,
        "init_is_filtered": observed.init_is_filtered,
        "services": {service.unit.name: _describe_service(service) for service in observed.services},
    }


def _describe_service(service: services.Service) -> dict[str, Any]:
    return {
        "exists": service.unit.loaded,
        "filtered": is_filtered(service),
        "directives": [one.name for one in in_force(service.unit.properties)] if service.unit.loaded else [],
        "processes": [{"pid": process.pid, "mode": process.seccomp_mode} for process in service.processes],
    }
