"""Reads the audit rules that are live, those that the next boot loads, and what switches auditing on."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Sequence

from ..._core import machine
from ..._core.host import Host, Moment
from ..._core.plan import Request
from ..._core.record import Record
from ..._core.switch import ENABLED_OR_ORIGINAL
from ..._system.boot import cmdline
from ..._system.boot import state as boot_state
from ..._system.systemd import processes, services, units
from . import kernel, loading, needs, rules, stored

JOURNALD_DROP_IN = "/etc/systemd/journald.conf.d/zz-hotpath-audit.conf"
_STARTED_AT = "InactiveExitTimestampMonotonic"
_UNITS = ("auditd.service", "audit-rules.service", "systemd-journald-audit.socket")


@dataclass(frozen=True)
class Observed:
    # None where the kernel will not say; nothing else is read then.
    status: kernel.KernelStatus | None
    boot_id: str
    # None where they cannot be listed.
    live_rules: list[str] | None = None
    # By path, the files of others in rules.d.
    rule_files: dict[str, str] = field(default_factory=dict)
    # Our drop-ins, and the two files that augenrules writes.
    files: dict[str, str | None] = field(default_factory=dict)
    # What the stored rules name, and the host lacks.
    missing: frozenset[needs.Need] = frozenset()
    abilities: kernel.Abilities = field(default_factory=kernel.Abilities)
    services: list[services.Service] = field(default_factory=list)
    # By service. The rule is consulted for each thread, so an old process can hold a young one.
    thread_starts: dict[str, list[Moment]] = field(default_factory=dict)
    # By service that is active without a process of its own, when it was started.
    launched_at: dict[str, list[Moment]] = field(default_factory=dict)
    # Of the whole host, by what they belong to. Read only where a plan needs them.
    # /proc does not show whether a thread is audited, so its age has to.
    all_threads: dict[str, list[Moment]] = field(default_factory=dict)
    boot: boot_state.Boot = field(default_factory=lambda: boot_state.Boot("not read", []))
    loads_rules_at_boot: bool = True
    auditd_has_run: bool = True
    journald_listens: bool = False
    systemd_version: int = 0

    @property
    def switched_on_by(self) -> str | None:
        """None if nothing has in this boot. The kernel does not say whether it was on earlier, so that is inferred."""
        if self.status is None or is_off(self.boot.running):
            return None
        if self.auditd_has_run:
            return "auditd"
        if self.status.pid or self.status.rule_count:
            return "another program"
        if cmdline.only(self.boot.running, ["audit"]):
            return "the kernel command line"
        if self.status.enabled:
            return "journald" if self.journald_listens else "another program"
        return None

    @property
    def next_load(self) -> loading.Loading:
        files = {**self.rule_files, stored.DROP_IN: self.files.get(stored.DROP_IN) or ""}
        return loading.foresee(files, self.missing, self.abilities.prepends)


def is_off(words: Sequence[str]) -> bool:
    """Any other value, audit=no among them, switches auditing on."""
    values = [cmdline.normalised(word).lower() for word in cmdline.only(words, ["audit"])]
    return bool({"audit=0", "audit=off"} & set(values))


def observe(host: Host, request: Request, record: Record) -> Observed:
    # Audit is not namespaced: what a container could see or change is the whole machine's.
    status = None if machine.is_container(host) else kernel.status()
    boot_id = host.now().boot_id
    if status is None:
        return Observed(None, boot_id)
    paths = [path for path in stored.paths_among(host.names_in(stored.DIRECTORY)) if path != stored.DROP_IN]
    rule_files = {path: host.read(path) or "" for path in paths}
    auditd, loader, journald = units.show(host, _UNITS, ["ExecMainStartTimestampMonotonic"])
    found = services.observe(host, request, record, [_STARTED_AT, "ExecStart"])
    launched_at = {
        one.unit.name: [Moment(boot_id, int(one.unit.properties[_STARTED_AT]) / 1e6)]
        for one in found
        if one.unit.properties["ActiveState"] == "active" and not one.processes
    }
    undoes = request.state == "enabled" or (record.exists and {request.state, record.state} & {*ENABLED_OR_ORIGINAL})
    return Observed(
        status=status,
        boot_id=boot_id,
        live_rules=kernel.live_rules(host, status),
        rule_files=rule_files,
        files={path: host.read(path) for path in (stored.DROP_IN, stored.COMPILED, stored.BACKUP, JOURNALD_DROP_IN)},
        missing=needs.missing(host, rules.parse(stored.joined(rule_files))),
        abilities=kernel.abilities(host),
        services=found,
        thread_starts={
            one.unit.name: [start for its in one.processes for start in processes.thread_starts(host, its.pid, boot_id)]
            for one in found
        },
        launched_at=launched_at,
        all_threads=processes.threads_by_owner(host) if undoes or launched_at else {},
        boot=_boot(host, request, record),
        loads_rules_at_boot=auditd.enabled or loader.enabled,
        auditd_has_run=auditd.properties.get("ExecMainStartTimestampMonotonic", "0") != "0",
        journald_listens=journald.active,
        systemd_version=int(re.findall(r"\d+", host.run(["systemctl", "--version"]))[0]) if journald.active else 0,
    )


def _boot(host: Host, request: Request, record: Record) -> boot_state.Boot:
    if request.state == "enabled" or record.things("command line"):
        return boot_state.observe(host, record, "hotpath-audit")
    return boot_state.Boot("not read", cmdline.split(host.read("/proc/cmdline") or ""))
