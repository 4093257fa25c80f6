"""Plans the drop-ins that clear a service's filters, and their removal."""

from __future__ import annotations

from .._core import drop_in
from .._core.errors import Refusal
from .._core.plan import Plan, Request
from .._core.record import Record
from .._systemd import units
from .._systemd.services import Service, require_known
from . import directives
from .observe import Observed, drop_in_path, is_filtered


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    request.refuse_options("containers", "engines")
    require_known(observed.services, record)
    result = Plan(found={"services": {}})
    if not request.undoes and not observed.services:
        raise Refusal("No service is named. List the API's systemd services in services (hotpath_services).")
    if not request.undoes:
        _require_undo_finished(observed, record)
    for service in observed.services:
        if request.undoes:
            _put_back(result, service, observed, record)
        elif service.unit.loaded:
            _clear(result, service, observed, record)
    ours = [service for service in observed.services if service.unit.name in record.things("services")]
    if result.steps or any(service.unit.needs_reload for service in ours):
        result.steps.append(units.RELOAD)
    return result


def _clear(result: Plan, service: Service, observed: Observed, record: Record) -> None:
    name = service.unit.name
    current = observed.drop_ins[name]
    active, cleared = directives.in_force(service.unit.properties), directives.reset_by(current)
    if not active and not cleared and name not in record.things("services"):
        _leave_alone(result, service, observed)
        return
    _require_removable(service, observed)
    lost = [one for one in directives.DIRECTIVES if one in active or one in cleared]
    steps_before = len(result.steps)
    if any(one not in cleared for one in active):
        drop_in.put(result, record, drop_in_path(name), current, directives.render(lost))
    result.found["services"][name] = {"filtered": is_filtered(service)}
    result.gives_up += [f"{name} may {one.allows} ({one.name})." for one in lost]
    changing = len(result.steps) > steps_before or service.unit.needs_reload
    filtered = [process for process in service.processes if process.seccomp_mode]
    if active and not changing:
        result.unmet.append(
            f"{name} still has {', '.join(one.name for one in active)}: a drop-in that sorts after ours sets it. "
            f"'systemctl cat {name}' shows which; rename that one."
        )
    elif filtered and (changing or any(record.is_newer_than(process.started) for process in filtered)):
        result.pending.restart.append(name)
    elif filtered:
        result.unmet.append(
            f"{name} was restarted without systemd's filters, yet process {filtered[0].pid} has one: "
            "the program installs it itself. Go back with state=original."
        )


def _leave_alone(result: Plan, service: Service, observed: Observed) -> None:
    name = service.unit.name
    if not is_filtered(service):
        result.warnings.append(f"{name} has no seccomp filter, so there is nothing to remove.")
        return
    _require_removable(service, observed)
    raise Refusal(
        f"{name} runs with a seccomp filter that its unit does not ask for. Either the program installs it itself, "
        "and only its own settings can remove it, or the unit has changed since it started: restart it and look again."
    )


def _require_removable(service: Service, observed: Observed) -> None:
    name = service.unit.name
    if observed.init_is_filtered:
        raise Refusal(
            f"{name} inherits a seccomp filter from PID 1, which no drop-in removes. It comes from "
            "SystemCallArchitectures in system.conf, or from the container that this host runs in."
        )
    if service.unit.properties.get("DynamicUser") == "yes":
        raise Refusal(
            f"{name} has DynamicUser=yes, which forces a seccomp filter whatever a drop-in says. "
            "Give it a static User= first, or leave it out."
        )


def _put_back(result: Plan, service: Service, observed: Observed, record: Record) -> None:
    name = service.unit.name
    steps_before = len(result.steps)
    drop_in.take_back(result, record, drop_in_path(name), observed.drop_ins[name])
    changing = len(result.steps) > steps_before or service.unit.needs_reload
    configured = service.unit.loaded and bool(directives.in_force(service.unit.properties))
    bare = [one.started for one in service.processes if not one.seccomp_mode and not record.began_after(one.started)]
    outdated = bare and (changing or (configured and any(map(record.is_newer_than, bare))))
    if name not in record.things("services"):
        if not configured:
            result.warnings.append(f"{name} has no seccomp filter in its unit. It is left alone; none is invented.")
        elif is_filtered(service) is False:
            result.pending.restart.append(name)
    elif outdated or _failed_under_us(service, record, changing):
        result.pending.restart.append(name)
    elif is_filtered(service) is False and record.things("services")[name]["filtered"]:
        result.unmet.append(
            f"Our drop-in for {name} is gone, yet it runs without the seccomp filter that it had. "
            f"Its unit has changed since: see 'systemctl cat {name}'."
        )


def _failed_under_us(service: Service, record: Record, changing: bool) -> bool:
    """Whether it may have failed for want of what we cleared. One that fails after the undo too is not our doing."""
    failed_at = service.failed_at
    if failed_at is None or not service.unit.loaded or record.began_after(failed_at):
        return False
    return changing or record.is_newer_than(failed_at)


def _require_undo_finished(observed: Observed, record: Record) -> None:
    """A request adds to the journal's services, but must not weaken again those that are on their way back."""
    unnamed = [service.unit.name for service in observed.services if not service.named]
    if record.request is not None and record.request.undoes and unnamed:
        raise Refusal(
            f"The restore of {', '.join(unnamed)} is unfinished. Restart what is pending first, or name these too."
        )
