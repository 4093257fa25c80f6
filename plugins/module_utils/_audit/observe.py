"""Reads the audit rules that are live, and those that the next boot loads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._core import machine
from .._core.host import Host
from .._core.plan import Request
from .._core.record import Record
from .._systemd import services
from . import kernel, rules

RULES_DIRECTORY = "/etc/audit/rules.d"
DROP_IN = f"{RULES_DIRECTORY}/00-hotpath.rules"
# augenrules writes these two at boot: all drop-ins joined, and the version before.
COMPILED = "/etc/audit/audit.rules"
BACKUP = "/etc/audit/audit.rules.prev"


@dataclass(frozen=True)
class Observed:
    enabled: int | None
    # None where they cannot be listed.
    live_rules: list[str] | None
    # From the drop-ins of others.
    boot_rules: list[str]
    files: dict[str, str | None]
    services: list[services.Service]
    boot_id: str


def observe(host: Host, request: Request, record: Record) -> Observed:
    # Audit is not namespaced: what a container could see or change is the whole machine's.
    enabled = None if machine.observe(host).container else kernel.enabled_flag()
    boot_id = host.now().boot_id
    if enabled is None:
        return Observed(None, None, [], {}, [], boot_id)
    listing = host.attempt(["auditctl", "-l"]) if host.has("auditctl") else None
    # Under audit=0, auditctl can print a complaint and still exit with 0.
    readable = listing is not None and listing.status == 0 and listing.stdout.startswith(("-", "No rules"))
    paths = [f"{RULES_DIRECTORY}/{name}" for name in host.names_in(RULES_DIRECTORY) if name.endswith(".rules")]
    return Observed(
        enabled=enabled,
        live_rules=rules.parse(listing.stdout) if listing and readable else None,
        boot_rules=[rule for path in paths if path != DROP_IN for rule in rules.parse(host.read(path) or "")],
        files={path: host.read(path) for path in (DROP_IN, COMPILED, BACKUP)},
        services=services.observe(host, request, record),
        boot_id=boot_id,
    )


def describe(observed: Observed) -> dict[str, Any]:
    live = observed.live_rules
    never_task = None if live is None else rules.exempts_everyone(live)
    summary, costs_time = _summarise(observed.enabled, never_task)
    stored = [*rules.parse(observed.files.get(DROP_IN) or ""), *observed.boot_rules]
    known = observed.enabled is not None
    return {
        "summary": summary,
        "costs_time": costs_time,
        "enabled": bool(observed.enabled) if known else None,
        "locked": observed.enabled == 2 if known else None,
        "never_task": never_task,
        "never_task_at_boot": any(map(rules.is_never_task, stored)) if known else None,
        "rules": live,
    }


def _summarise(enabled: int | None, never_task: bool | None) -> tuple[str, bool | None]:
    if enabled is None:
        return "unknown", None
    if never_task:
        return "never,task", False
    if enabled == 0:
        return "off", False
    return ("on, locked" if enabled == 2 else "on"), True
