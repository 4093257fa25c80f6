"""Chooses how auditing is switched on this host, and says which processes have yet to follow."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from ..._core.errors import Refusal, listed
from ..._core.host import Moment
from ..._core.plan import Note, Plan, Request
from ..._core.record import Record
from ..._system.systemd.processes import CONTAINER
from ..._system.systemd.services import require_known
from . import boot_plan, rule_plan
from .observe import Observed
from .stored import DROP_IN

_ENGINE = re.compile(r"\b(?:docker|podman)\b")


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    if observed.status is None:
        raise Refusal(
            "The kernel does not report its audit state to this host. In a container, auditing belongs to the "
            "container's host: switch it there, or leave syscall_audit out."
        )
    require_known(observed.services, record)
    result = Plan()
    boot_plan.add_command_line(result, observed, request, record)
    if request.state != "disabled":
        boot_plan.release_journald(result, observed, record)
        rule_plan.add(result, observed, request, record)
        if request.state == "enabled" and not observed.status.enabled and not result.pending.reboot:
            result.warnings.append(
                "The kernel does not audit. To enable auditing, install and start auditd, or run 'auditctl -e 1' "
                "where auditd runs already. Then restart the services."
            )
    elif record.things("journald") or (observed.switched_on_by == "journald" and not observed.loads_rules_at_boot):
        boot_plan.hold_journald_back(result, observed, record)
    elif observed.switched_on_by is None and not record.things("kernel"):
        result.warnings.append("Auditing was never switched on in this boot, so there is nothing to gain.")
        result.warnings += filter(None, [observed.next_load.failure])
    else:
        rule_plan.add(result, observed, request, record)
    is_leaving = record.state == "disabled" and request.state != "disabled"
    if is_leaving and all(map(rule_plan.only_tidies, result.operations)):
        # Someone else has undone it, and it is unknown when. So whatever has started since our change may be exempt.
        result.operations.append(Note("ask for auditing again"))
    result.only_tidies = all(map(rule_plan.only_tidies, result.operations))
    if result.operations or record.exists:
        _add_processes(result, observed, request, record)
    return result


def _add_processes(result: Plan, observed: Observed, request: Request, record: Record) -> None:
    """The rule is consulted once, when a process or thread is created."""
    result.found["services"] = {service.unit.name: {} for service in observed.services}
    found = record.things("kernel") or result.found.get("kernel")
    if not found or result.pending.reboot or observed.switched_on_by is None:
        return
    changing = bool(result.operations) and not result.only_tidies
    audits = request.state != "disabled" and not rule_plan.stays(observed, result.operations)
    if changing and not observed.services and not audits:
        result.warnings.append("No service is named, and running processes stay as they are until they restart.")
    ends_as_found = request.state == "original" or (request.state == "enabled" and not found["never_task"])

    def is_outdated(start: Moment) -> bool:
        return (changing or record.is_newer_than(start)) and not (ends_as_found and record.began_after(start))

    def outdated(starts: Mapping[str, Sequence[Moment]]) -> list[str]:
        return [name for name in starts if any(map(is_outdated, starts[name]))]

    # A unit that only starts others, as with 'docker compose up -d', is as old as its own start.
    result.pending.restart = outdated({**observed.thread_starts, **observed.launched_at})
    if audits and _has_exempted(observed, request, record, found):
        others = [name for name in outdated(observed.all_threads) if name not in result.pending.restart]
        if set(_launchers(observed)) & set(result.pending.restart):
            # Which containers that restart ends shows only afterwards.
            others = [name for name in others if not name.startswith(CONTAINER)]
        _add_unaudited(result, request, sorted(others))
    elif request.state == "disabled" and not result.pending.restart:
        containers = {name: one for name, one in observed.all_threads.items() if name.startswith(CONTAINER)}
        if containers and all(all(map(is_outdated, starts)) for starts in containers.values()):
            result.unmet += _idle_launchers(observed)


def _has_exempted(observed: Observed, request: Request, record: Record, found: Mapping[str, Any]) -> bool:
    """Whether processes have started under the rule: the host's own that we lift, or ours."""
    if found["never_task"]:
        return request.state == "enabled" or DROP_IN in record.files
    was_never_loaded = found["waits_for_boot"] and found["boot_id"] == observed.boot_id
    return record.exists and not was_never_loaded


def _add_unaudited(result: Plan, request: Request, owners: list[str]) -> None:
    """Only a service that the user names is restarted: any other may be a database, or the system's own."""
    named = [f"{name}{suffix}" for name in request.names("services") for suffix in ("", ".service")]
    result.pending.restart += [name for name in owners if name in named and name.endswith(".service")]
    others = [name for name in owners if name not in result.pending.restart]
    if not others:
        return
    again = "hotpath.linux.restore" if request.state == "original" else "this again"
    message = (
        f"These started while auditing was off, and are not audited until they end: {listed(others, most=50)}. "
        f"A reboot ends them all. To do without one, restart them or log out of them, and run {again}. "
        "That also restarts the services that you list in syscall_audit_services."
    )
    result.warnings.append(message)
    if request.tuning:
        # A tuning goes on without a reboot. The journal stays, and the host shows as drifted.
        result.keeps_record = True
        result.departures.append(message)
    else:
        result.pending.reboot = True


def _idle_launchers(observed: Observed) -> list[str]:
    return [
        f"{name} was restarted, yet every container is older than the change. Give the unit an ExecStop "
        "that stops its containers, such as 'docker compose stop', restart it, and run this again."
        for name in _launchers(observed)
    ]


def _launchers(observed: Observed) -> list[str]:
    """The units that only start containers."""
    return [
        one.unit.name
        for one in observed.services
        if one.unit.name in observed.launched_at and _ENGINE.search(one.unit.properties.get("ExecStart", ""))
    ]
