"""Plans the never,task rule, live and at boot.

The live rule goes in and out through auditctl alone: a reload would drop rules that others added at run time.
"""

from __future__ import annotations

from .._core import drop_in
from .._core.errors import Refusal, listed
from .._core.plan import Plan, Request, Run, SetFile
from .._core.record import Record
from .._systemd.services import require_known
from . import rules
from .observe import BACKUP, COMPILED, DROP_IN, RULES_DIRECTORY, Observed

ADD = Run("add the audit rule never,task", ("auditctl", "-A", "never,task"))
DELETE = Run("delete the audit rule never,task", ("auditctl", "-d", "never,task"))


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    if observed.enabled is None:
        raise Refusal(
            "The kernel does not tell this host its audit state. In a container it belongs to the machine "
            "underneath: switch it there, or leave syscall_audit out."
        )
    require_known(observed.services, record)
    result = _put_back(observed, request, record) if request.undoes else _exempt(observed, request, record)
    if result.steps or record.exists:
        # The rule is consulted once, when a process is created.
        result.found["services"] = {service.unit.name: {} for service in observed.services}
        result.pending.restart = [
            service.unit.name
            for service in observed.services
            if any(
                result.steps or record.is_newer_than(process.started)
                for process in service.processes
                if not (request.undoes and record.began_after(process.started))
            )
        ]
    return result


def _exempt(observed: Observed, request: Request, record: Record) -> Plan:
    live = observed.live_rules
    if live is None:
        if observed.enabled == 0:
            return Plan(warnings=["The kernel does not audit, so there is nothing to switch off."])
        raise Refusal(
            "The kernel audits, but auditctl is missing or cannot list the rules; journald can switch auditing on "
            "by itself. Such hosts are not supported yet: set Audit= in journald.conf, or leave syscall_audit out."
        )
    result = Plan()
    # A second copy would stop the loading of all rules after it.
    stored_by_others = any(map(rules.is_never_task, observed.boot_rules))
    wanted = None if stored_by_others else f"{drop_in.HEADER}{rules.OUR_RULE}\n"
    drop_in.put(result, record, DROP_IN, observed.files[DROP_IN], wanted)
    already_live = any(map(rules.is_never_task, live))
    if not already_live:
        result.steps.append(ADD)
    elif not rules.exempts_everyone(live):
        raise Refusal("An always,task rule comes before never,task. That is not supported yet: remove one of them.")
    silenced = list(dict.fromkeys(rules.silenced(live) or rules.silenced(observed.boot_rules)))
    if result.steps:
        _require_switchable(observed, request, silenced)
        if not observed.services:
            result.warnings.append("No service is named, and running processes stay audited until they restart.")
    if result.steps or record.exists:
        result.found["files"] = {path: observed.files[path] for path in (COMPILED, BACKUP)}
        result.found["kernel"] = {"boot_id": observed.boot_id, "never_task": already_live}
        result.gives_up = ["System calls and file accesses of new processes can no longer be audited, host-wide."]
        result.gives_up += [f"This rule falls silent, though auditctl still lists it: {rule}" for rule in silenced]
    return result


def _require_switchable(observed: Observed, request: Request, silenced: list[str]) -> None:
    if observed.enabled == 2:
        raise Refusal(
            "The audit rules are locked (-e 2), which suggests a compliance baseline. "
            "Changing locked rules is not supported yet: leave syscall_audit out."
        )
    compiled = rules.parse(rules.without_ours(observed.files[COMPILED] or ""))
    stored = set(observed.boot_rules)
    stray = [rule for rule in compiled if rule not in stored]
    if stray:
        raise Refusal(
            f"{COMPILED} holds rules that {RULES_DIRECTORY} lacks, and augenrules would erase them: "
            f"{listed(stray, '; ')}. Move them into a file there first."
        )
    if silenced:
        request.require_accepted(
            "silenced_audit_rules",
            f"These audit rules would fall silent while auditctl still lists them: {listed(silenced, '; ')}.",
        )


def _put_back(observed: Observed, request: Request, record: Record) -> Plan:
    result = Plan()
    live = any(map(rules.is_never_task, observed.live_rules or []))
    stored_by_others = any(map(rules.is_never_task, observed.boot_rules))
    ours = record.exists and not _someone_elses(observed, record, stored_by_others)
    if request.state == "enabled" and (stored_by_others or (live and not ours) or observed.enabled == 0):
        raise Refusal(
            "Auditing was switched off by something else (audit=0, no auditd, or a never,task rule that is not ours). "
            "Lifting that is not supported yet; state=original undoes what this collection did."
        )
    if not record.exists:
        return result
    if observed.live_rules is None and observed.enabled:
        raise Refusal("auditctl is missing or cannot list the rules. Install auditd again, or remove the rule by hand.")
    drop_in.take_back(result, record, DROP_IN, observed.files[DROP_IN])
    _clean_compiled(result, observed, record)
    if live and ours:
        if observed.enabled == 2:
            result.pending.reboot = True
        else:
            result.steps.append(DELETE)
    return result


def _someone_elses(observed: Observed, record: Record, stored_by_others: bool) -> bool:
    """Whether the live rule would be there without us."""
    found = record.things("kernel")
    return bool(found["never_task"]) if found["boot_id"] == observed.boot_id else stored_by_others


def _clean_compiled(result: Plan, observed: Observed, record: Record) -> None:
    """A boot since our change has copied our rule into augenrules' own files."""
    originals = record.things("files")
    for path in (COMPILED, BACKUP):
        current = observed.files[path]
        if current is None or current == originals[path] or DROP_IN not in record.files:
            continue
        cleaned = rules.without_ours(current)
        if path == BACKUP and cleaned == originals[COMPILED]:
            result.steps.append(SetFile(path, current, originals[path]))
        elif cleaned != current:
            result.steps.append(SetFile(path, current, None if originals[path] is None else cleaned))
