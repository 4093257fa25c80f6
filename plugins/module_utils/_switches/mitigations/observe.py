"""Reads the state of the CPU's mitigations."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from ..._core import machine
from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.boot import state as boot_state
from . import parameters, selection, sysfs, tenants
from .table import BY_NAME


@dataclass(frozen=True)
class Observed:
    statuses: dict[str, sysfs.Exposure]
    boot: boot_state.Boot
    machine: machine.Machine
    # The evidence, if any.
    virtual_machines: str | None
    people: list[str]

    @property
    def tied_to_seccomp(self) -> bool:
        """Whether each filtered process also pays for the store-bypass mitigation, as before Linux 5.16."""
        return "spec_store_bypass" in self.statuses and "and seccomp" in self.statuses["spec_store_bypass"].status


def observe(host: Host, _request: Request, record: Record) -> Observed:
    names = host.names_in(sysfs.DIRECTORY)
    return Observed(
        statuses={name: sysfs.classify(host.read(f"{sysfs.DIRECTORY}/{name}") or "") for name in names},
        boot=boot_state.observe(host, record),
        machine=machine.observe(host),
        virtual_machines=tenants.virtual_machines(host),
        people=tenants.people(host.read("/etc/passwd") or "", host.read("/etc/nsswitch.conf") or ""),
    )


def describe(observed: Observed) -> dict[str, Any]:
    statuses, setup, running = observed.statuses, observed.boot.setup, observed.boot.running
    this_host = selection.of_host(statuses, observed.machine)
    # A name that we do not know may well cost time.
    costly = [
        name
        for name, status in statuses.items()
        if status.active and (name not in BY_NAME or (BY_NAME[name] in this_host.switchable and BY_NAME[name].costly))
    ]
    costly += ["spec_store_bypass"] if observed.tied_to_seccomp else []
    return {
        "summary": f"{len(costly)} costly" if statuses else "unknown",
        "costs_time": bool(costly) if statuses else None,
        "costly": costly,
        "tied_to_seccomp": observed.tied_to_seccomp,
        "vulnerabilities": {
            name: {**asdict(status), "parameters": parameters.accounting_for(name, running, this_host)}
            for name, status in statuses.items()
        },
        "running_parameters": parameters.relevant(running),
        "next_boot_parameters": parameters.relevant(setup.next_boot) if setup else None,
        "new_kernel_parameters": parameters.relevant(setup.new_kernel) if setup else None,
    }
