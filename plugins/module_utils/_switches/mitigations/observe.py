"""Reads the state of the CPU's mitigations."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from ..._core import machine
from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.boot import state as boot_state
from . import parameters, selection, sysfs, tenants
from .table import BY_NAME

_ISOLATION = "detected: Kernel page table isolation"


@dataclass(frozen=True)
class Observed:
    statuses: dict[str, sysfs.Exposure]
    boot: boot_state.Boot
    machine: machine.Machine
    # The evidence, if any.
    virtual_machines: str | None
    # Those who can log in, unless each of them may become root anyway.
    people: list[str]

    @property
    def isolates_for_kaslr(self) -> bool:
        """Whether page table isolation runs, or would but for kpti=0, on an arm64 CPU that has no Meltdown."""
        if self.machine.architecture != "aarch64" or not _lacks_meltdown(self.statuses):
            return False
        return bool(self.statuses["meltdown"].active) or "kpti=0" in parameters.relevant(self.boot.running)

    @property
    def is_told_to_isolate(self) -> bool:
        """Whether the host's own parameters ask for page table isolation, on an x86 CPU that has no Meltdown."""
        own = self.boot.setup.base if self.boot.setup else self.boot.running
        return _forces_isolation(own) and _lacks_meltdown(self.statuses)

    @property
    def tied_to_seccomp(self) -> bool:
        """Whether each filtered process also pays for the store-bypass mitigation, as before Linux 5.16."""
        return "spec_store_bypass" in self.statuses and "and seccomp" in self.statuses["spec_store_bypass"].status


def observe(host: Host, _request: Request, record: Record) -> Observed:
    statuses = {name: sysfs.classify(text) for name, text in machine.vulnerabilities(host).items()}
    found, boot = machine.observe(host), boot_state.observe(host, record)
    # sysfs says "Not affected" whether or not the page tables are isolated.
    if _lacks_meltdown(statuses) and (
        _logged_isolation(host) if found.architecture == "aarch64" else _forces_isolation(boot.running)
    ):
        statuses["meltdown"] = replace(statuses["meltdown"], active=True)
    return Observed(
        statuses=statuses,
        boot=boot,
        machine=found,
        virtual_machines=tenants.virtual_machines(host),
        people=tenants.logins(host),
    )


def with_isolation(statuses: dict[str, sysfs.Exposure]) -> dict[str, sysfs.Exposure]:
    """As on a CPU that has Meltdown, so that page table isolation counts among what can be switched."""
    return {**statuses, "meltdown": sysfs.classify("Mitigation: PTI")}


def _lacks_meltdown(statuses: dict[str, sysfs.Exposure]) -> bool:
    return "meltdown" in statuses and statuses["meltdown"].exposure == "not_affected"


def _forces_isolation(words: list[str]) -> bool:
    return [word for word in parameters.relevant(words) if word.startswith("pti=")][-1:] == ["pti=on"]


def _logged_isolation(host: Host) -> bool:
    """KASLR forces it on where the CPU lacks E0PD, and only the kernel's log says so."""
    return _ISOLATION in host.attempt(["journalctl", "--dmesg", "--quiet", "--output=cat"]).stdout


def _is_costly(name: str, observed: Observed, this_host: selection.Selection) -> bool:
    # A name that we do not know may well cost time.
    if name not in BY_NAME:
        return True
    one, status = BY_NAME[name], observed.statuses[name].status
    if (one.costs_only_with_guests or "VMEXIT only" in status) and not observed.virtual_machines:
        return False
    return one.costly and one in this_host.switchable


def describe(observed: Observed) -> dict[str, Any]:
    statuses, setup, running = observed.statuses, observed.boot.setup, observed.boot.running
    isolates = "meltdown" in statuses and statuses["meltdown"].active
    this_host = selection.of_host(with_isolation(statuses) if isolates else statuses, observed.machine)
    costly = [name for name, status in statuses.items() if status.active and _is_costly(name, observed, this_host)]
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
