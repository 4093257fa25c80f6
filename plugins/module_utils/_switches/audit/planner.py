"""Chooses how auditing is switched on this host."""

from __future__ import annotations

from ..._core.errors import Refusal
from ..._core.plan import Note, Plan, Request
from ..._core.record import Record
from ..._system.systemd.services import require_known
from . import boot_plan, facts, process_plan, rule_plan
from .observe import Observed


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
        result.warnings += filter(None, [facts.load_failure(observed)])
    else:
        rule_plan.add(result, observed, request, record)
    is_leaving = record.state == "disabled" and request.state != "disabled"
    if is_leaving and all(map(rule_plan.only_tidies, result.operations)):
        # Someone else has undone it, and it is unknown when. So whatever has started since our change may be exempt.
        result.operations.append(Note("ask for auditing again"))
    result.only_tidies = all(map(rule_plan.only_tidies, result.operations))
    if result.operations or record.exists:
        process_plan.add(result, observed, request, record)
    return result
