"""Plans the drop-ins that clear a service's filters, and their removal."""

from __future__ import annotations

from ..._core import drop_in
from ..._core.errors import Refusal
from ..._core.plan import Note, Plan, Request
from ..._core.record import Record
from ..._system.systemd import units
from ..._system.systemd.processes import Process, is_filtered
from ..._system.systemd.services import Service, require_known
from . import directives
from .facts import LAUNCHES
from .observe import Observed, drop_in_path

INHERITED = (
    "inherits a seccomp filter from PID 1, which this collection cannot remove. It comes from "
    "SystemCallArchitectures in system.conf, or from the container that this host runs in. Leave seccomp out for "
    "this host."
)


def add(result: Plan, observed: Observed, request: Request, record: Record) -> None:
    require_known(observed.services, record)
    operations_before = len(result.operations)
    for service in observed.services:
        if request.state != "disabled":
            _put_back(result, service, observed, record)
        elif service.unit.name in observed.launchers and service.unit.name not in record.things("services"):
            if not (observed.container_names or observed.with_default):
                raise Refusal(f"{service.unit.name} {LAUNCHES}")
        elif service.unit.loaded:
            _clear(result, service, observed, record)
    for path, text in observed.renamed.items() if request.state != "disabled" else ():
        drop_in.take_back(result, record, path, text)
    ours = [service for service in observed.services if service.unit.name in record.things("services")]
    if len(result.operations) > operations_before or any(service.unit.needs_reload for service in ours):
        result.operations.append(units.RELOAD)


def _clear(result: Plan, service: Service, observed: Observed, record: Record) -> None:
    name, files, path = service.unit.name, observed.drop_ins[service.unit.name], drop_in_path(service.unit)
    active = directives.in_force(service.unit.properties)
    cleared = [one for text in files.values() for one in directives.reset_by(text)]
    if not active and not cleared and name not in record.things("services"):
        _leave_alone(result, service, observed)
        return
    _require_removable(service, observed)
    lost = [one for one in directives.DIRECTIVES if one in active or one in cleared]
    operations_before = len(result.operations)
    if any(one not in directives.reset_by(files[path]) for one in active):
        drop_in.put(result, record, path, files[path], directives.render(lost))
        for overtaken in sorted(set(files) - {path}):
            drop_in.take_back(result, record, overtaken, files[overtaken])
    found = record.things("services").get(name) or _as_found(service)
    result.found.setdefault("services", {})[name] = found
    result.gives_up += [f"{name} may {one.allows} ({one.label})." for one in lost]
    if found["implied_no_new_privileges"]:
        result.gives_up.append(f"{name} may gain privileges through setuid programs, unless you set NoNewPrivileges.")
    changing = len(result.operations) > operations_before or service.unit.needs_reload
    filtered = [process for process in service.processes if process.seccomp_mode]
    if active and not changing:
        result.unmet.append(
            f"{name} still has {', '.join(one.name for one in active)}, in spite of {path}. "
            f"'systemctl cat {name}' shows what sets it."
        )
    elif filtered and (changing or any(record.is_newer_than(process.started) for process in filtered)):
        result.pending.restart.append(name)
    elif filtered:
        result.unmet.append(
            f"{name} was restarted without systemd's filters, yet process {filtered[0].pid} has one: the program "
            "installs it itself. Roll back with state=original."
        )


def _as_found(service: Service) -> dict[str, bool | None]:
    # systemd may set this flag for the sake of a filter, and then drops it with the filter.
    flagged = any(process.no_new_privileges for process in service.processes)
    implied = flagged and service.unit.properties.get("NoNewPrivileges") == "no"
    return {"filtered": is_filtered(service.processes), "implied_no_new_privileges": implied}


def _leave_alone(result: Plan, service: Service, observed: Observed) -> None:
    name = service.unit.name
    if not is_filtered(service.processes):
        result.warnings.append(f"{name} has no seccomp filter, so there is nothing to remove.")
        return
    _require_removable(service, observed)
    raise Refusal(
        f"{name} runs with a seccomp filter that its unit does not ask for. Either the program installs it itself, "
        "and only its own settings can remove it, or the unit has changed since it started: restart it and check "
        "again."
    )


def _require_removable(service: Service, observed: Observed) -> None:
    name = service.unit.name
    if observed.init_is_filtered:
        raise Refusal(f"{name} {INHERITED}")
    if service.unit.properties.get("DynamicUser") == "yes":
        raise Refusal(
            f"{name} has DynamicUser=yes, which forces a seccomp filter whatever a drop-in says. "
            "Leave it out, or replace that line with a static User= and with the protection that it implies: "
            "ProtectSystem=strict, ProtectHome=read-only, PrivateTmp=yes, RemoveIPC=yes and NoNewPrivileges=yes."
        )


def _put_back(result: Plan, service: Service, observed: Observed, record: Record) -> None:
    name = service.unit.name
    operations_before = len(result.operations)
    for path, text in observed.drop_ins[name].items():
        drop_in.take_back(result, record, path, text)
    configured = service.unit.loaded and bool(directives.in_force(service.unit.properties))
    is_ours, suspects = name in record.things("services"), _started_under_us(service, record)
    changing = len(result.operations) > operations_before or service.unit.needs_reload
    if is_ours and configured and not changing and record.state == "disabled":
        # Someone else has removed our drop-in, and it is unknown when.
        changing = any(not one.seccomp_mode for one in suspects)
        result.operations += [Note(f"ask for {name} with its seccomp filter")] if changing else []
    outdated = any(changing or (configured and record.is_newer_than(one.started)) for one in suspects)
    if not is_ours:
        if not configured:
            result.warnings.append(f"{name} has no seccomp filter in its unit. It is left alone, and none is added.")
        elif is_filtered(service.processes) is False:
            result.pending.restart.append(name)
    elif outdated or _failed_under_us(service, record, changing):
        result.pending.restart.append(name)
    elif is_filtered(service.processes) is False and record.things("services")[name]["filtered"]:
        result.warnings.append(
            f"{name} runs as its own unit says, which no longer gives it a seccomp filter: see 'systemctl cat {name}'."
        )


def _started_under_us(service: Service, record: Record) -> list[Process]:
    """Those that may lack what we cleared. One with a filter may too: the program's own, or that of a new directive."""
    younger = [one for one in service.processes if not record.began_after(one.started)]
    # A worker inherits its filters from a parent that is still as we found it.
    has_old_parent = len(younger) < len(service.processes)
    return [one for one in younger if not (one.seccomp_mode and has_old_parent)]


def _failed_under_us(service: Service, record: Record, changing: bool) -> bool:
    """Whether it may have failed for want of what we cleared. One that fails after the undo too is not our doing."""
    failed_at = service.failed_at
    if failed_at is None or not service.unit.loaded or record.began_after(failed_at):
        return False
    return changing or record.is_newer_than(failed_at)
