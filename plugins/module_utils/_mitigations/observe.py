"""Reads the state of the CPU's mitigations."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from .._boot import state as boot_state
from .._core import machine
from .._core.host import Host
from .._core.plan import Request
from .._core.record import Record
from . import selection, sysfs


@dataclass(frozen=True)
class Observed:
    statuses: dict[str, sysfs.Status]
    boot: boot_state.Boot
    machine: machine.Machine
    runs_virtual_machines: bool


def observe(host: Host, _request: Request, _record: Record) -> Observed:
    names = host.names_in(sysfs.DIRECTORY)
    statuses = {name: sysfs.classify(host.read(f"{sysfs.DIRECTORY}/{name}") or "") for name in names}
    # Each running guest holds a reference to the vendor's KVM module.
    users = [(host.read(f"/sys/module/{module}/refcnt") or "0").strip() for module in ("kvm_intel", "kvm_amd")]
    return Observed(statuses, boot_state.observe(host), machine.observe(host), any(count != "0" for count in users))


def describe(observed: Observed) -> dict[str, Any]:
    active = [name for name, status in observed.statuses.items() if status.active]
    grub = observed.boot.grub
    return {
        "summary": f"{len(active)} active" if observed.statuses else "unknown",
        "costs_time": bool(active) if observed.statuses else None,
        "vulnerabilities": {name: asdict(status) for name, status in observed.statuses.items()},
        "running_parameters": selection.relevant(observed.boot.running),
        "next_boot_parameters": selection.relevant(grub.entries[0]) if grub else None,
    }
