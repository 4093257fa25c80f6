"""Plans the never,task rule, live and at boot.

The live rule goes in and out through auditctl alone: a reload would drop rules that others added at run time.
"""

from __future__ import annotations

from dataclasses import replace

from ..._core import drop_in
from ..._core.errors import Refusal, listed
from ..._core.plan import Operation, Plan, Request, Run, SetFile
from ..._core.record import Record
from . import loading, rules, stored
from .observe import Observed, is_off
from .stored import BACKUP, COMPILED, DIRECTORY, DROP_IN

PREPEND = Run("add the audit rule never,task before the others", ("auditctl", "-A", "never,task"))
APPEND = Run("add the audit rule never,task", ("auditctl", "-a", "never,task"))
DELETE = Run("delete the audit rule never,task", ("auditctl", "-d", "never,task"))


def add(result: Plan, observed: Observed, request: Request, record: Record) -> None:
    if observed.live_rules is None and observed.status and observed.status.enabled:
        if request.state == "disabled" or observed.status.rule_count:
            way_out = "Install it (the package is auditd or audit), and check that 'auditctl -l' works"
            raise Refusal(
                f"The kernel audits for {observed.switched_on_by}, but auditctl is missing or cannot list the rules. "
                + (f"{way_out}." if record.exists else f"{way_out}, or leave syscall_audit out for this host.")
            )
        # Without a live rule, an undo has only files to put back.
        if not record.things("kernel"):
            return
    operations_before = len(result.operations)
    theirs = {path: stored.unlifted(text) for path, text in observed.rule_files.items()}
    boot_rules = rules.parse(stored.joined(theirs))
    stored_by_others = any(map(rules.is_never_task, boot_rules))
    _plan_files(result, observed, request, record, theirs, stored_by_others)
    compiled = _without_ours(observed.files[COMPILED] or "", observed, record)
    changes_files = not all(map(only_tidies, result.operations[operations_before:])) and (
        stored_by_others or request.state == "disabled"
    )
    lifts_from_compiled = request.state == "enabled" and compiled != stored.without_exemption(compiled)
    if request.state != "original" and (changes_files or (lifts_from_compiled and not stored_by_others)):
        _require_generated(compiled, theirs)
    if request.state == "original" or (request.state != "disabled" and not stored_by_others):
        _clean_compiled(result, observed, record, stored_by_others)
    found_live = _was_live(observed, record, stored_by_others)
    _plan_live(result, observed, record, found_live if request.state == "original" else request.state == "disabled")
    changing = not all(map(only_tidies, result.operations[operations_before:]))
    if request.state == "enabled":
        result.keeps_record |= stored_by_others or found_live
    if request.state == "disabled" and (changing or record.exists):
        _weigh_losses(result, observed, request, boot_rules, changing)
    if changing and request.state != "original":
        result.found["files"] = {path: observed.files[path] for path in (COMPILED, BACKUP)}
        first = rules.exempts_everyone(observed.live_rules or [])
        result.found["kernel"] = {
            "boot_id": observed.boot_id,
            "never_task": found_live,
            "first": first,
            "stored": stored_by_others,
            "waits_for_boot": result.pending.reboot,
        }
    after = _after(observed, result.operations)
    result.warnings += _load_remarks(observed, after, request)
    if request.state != "original":
        result.warnings += _remarks(after, request)


def only_tidies(operation: Operation) -> bool:
    """Whether the operation leaves the exemption as it is, now and at boot. Rewording our own file does."""
    if not isinstance(operation, SetFile):
        return False
    return operation.path in (COMPILED, BACKUP) or (
        operation.path == DROP_IN and operation.ours and operation.before is not None
    )


def stays(observed: Observed, operations: list[Operation]) -> bool:
    """Whether never,task is live once these are done."""
    is_live = any(map(rules.is_never_task, observed.live_rules or []))
    return (is_live and DELETE not in operations) or APPEND in operations or PREPEND in operations


def _was_live(observed: Observed, record: Record, stored_by_others: bool) -> bool:
    """Whether the live rule would be there without us."""
    found = record.things("kernel")
    if not found:
        return any(map(rules.is_never_task, observed.live_rules or []))
    # Where its owner has added it to the files since, or removed it from them, the files decide.
    is_as_found = found["boot_id"] == observed.boot_id and found["stored"] == stored_by_others
    return bool(found["never_task"]) if is_as_found else stored_by_others


def _plan_files(
    result: Plan, observed: Observed, request: Request, record: Record, theirs: dict[str, str], stored_by_others: bool
) -> None:
    # A second copy would stop the loading of all rules after it.
    if request.state == "disabled" and not stored_by_others:
        drop_in.put(result, record, DROP_IN, observed.files[DROP_IN], stored.OUR_TEXT)
    else:
        drop_in.take_back(result, record, DROP_IN, observed.files[DROP_IN])
    for path, text in theirs.items():
        wanted = stored.lifted(text) if request.state == "enabled" else text
        if wanted != observed.rule_files[path]:
            result.operations.append(SetFile(path, observed.rule_files[path], wanted))


def _plan_live(result: Plan, observed: Observed, record: Record, wanted: bool) -> None:
    copies = sum(map(rules.is_never_task, observed.live_rules or []))
    if wanted == bool(copies) or observed.live_rules is None or is_off(observed.boot.running):
        return
    found, abilities = record.things("kernel"), observed.abilities
    # Appended, the host's own rule would come back behind one that audits. Only a boot restores its place.
    loses_place = wanted and found.get("first") and rules.audits_some(observed.live_rules) and not abilities.prepends
    # Without -d the rule could go in at once but not out, and whoever allows no reboot would be left with it.
    if abilities.deletes and not loses_place and not (observed.status and observed.status.locked):
        was_behind_another = found.get("never_task") and not found["first"]
        goes_first = rules.audits_some(observed.live_rules) and abilities.prepends and not was_behind_another
        result.operations += [PREPEND if goes_first else APPEND] if wanted else [DELETE] * copies
    elif not all(map(only_tidies, result.operations)) or not record.survived_a_boot(observed.boot_id):
        result.pending.reboot = True
        if not abilities.deletes:
            result.warnings.append(
                "This release of auditctl cannot delete a rule, so the switch needs a reboot both to apply and to "
                "undo. From 4.0.5 on it needs none."
            )
    else:
        check = f"Check that they are loaded from {DIRECTORY} ('systemctl cat auditd audit-rules'), and reboot."
        result.keeps_record = True
        result.unmet.append(
            f"The host has rebooted, yet never,task is {'not' if wanted else 'still'} among its audit rules, "
            f"which only a boot can change. {observed.next_load.failure or check}"
        )


def _weigh_losses(result: Plan, observed: Observed, request: Request, boot_rules: list[str], changing: bool) -> None:
    live, at_boot = rules.silenced(observed.live_rules or []), rules.silenced(boot_rules)
    # auditctl lists a rule in other words than its file has, so only their number shows that some wait for a boot.
    silenced = list(dict.fromkeys([*live, *(at_boot if len(at_boot) > len(live) else [])]))
    if changing and observed.status and observed.status.locked:
        request.require_accepted(
            "locked_audit_rules",
            "The audit rules are locked (-e 2), which suggests a compliance baseline. "
            "The lock would stay, and the change would need a reboot.",
        )
    if changing and silenced:
        request.require_accepted(
            "silenced_audit_rules",
            f"These audit rules would stop logging, though auditctl still lists them: {listed(silenced, '; ')}.",
        )
    result.gives_up.append("System calls and file accesses of new processes can no longer be audited, host-wide.")
    result.gives_up += [f"This rule stops logging, though auditctl still lists it: {rule}" for rule in silenced]


def _require_generated(compiled: str, theirs: dict[str, str]) -> None:
    stray = stored.strays(compiled, theirs)
    if stray:
        # Not "run augenrules": where the rules are locked it does nothing.
        raise Refusal(
            f"{COMPILED} holds rules that {DIRECTORY} lacks, and augenrules would erase them: "
            f"{listed(stray, '; ')}. Copy those that you need into a file {DIRECTORY}/<name>.rules, "
            f"and delete the others from {COMPILED}."
        )


def _after(observed: Observed, operations: list[Operation]) -> Observed:
    """With the files as the operations leave them, and with a rule that goes in last."""
    written = {operation.path: operation.after for operation in operations if isinstance(operation, SetFile)}
    return replace(
        observed,
        files={path: written.get(path, text) for path, text in observed.files.items()},
        rule_files={path: written.get(path) or text for path, text in observed.rule_files.items()},
        live_rules=[*(observed.live_rules or []), stored.OUR_RULE] if APPEND in operations else observed.live_rules,
    )


def _load_remarks(observed: Observed, after: Observed, request: Request) -> list[str]:
    before, failure = observed.next_load.failure, after.next_load.failure
    if failure:
        return [failure] if request.state != "original" or failure != before else []
    if not before:
        return []
    return [f"The files in {DIRECTORY} did not load completely, and this change fixes that. {loading.RELOAD}"]


def _remarks(observed: Observed, request: Request) -> list[str]:
    live = observed.live_rules or []
    if request.state != "disabled":
        narrow = [rule for rule in live if rules.exempts_some([rule]) and not rules.is_never_task(rule)]
        return [f"This rule exempts only some processes, and stays: {rule}" for rule in narrow]
    remarks = []
    at_boot = stored.in_kernel_order(observed.next_load.text)
    for when, ordered in (("now", live), ("after a boot", at_boot)):
        if any(map(rules.is_never_task, ordered)) and not rules.exempts_everyone(ordered):
            remarks.append(f"Auditing is only partly off {when}: an always,task rule comes before never,task.")
    if not observed.loads_rules_at_boot:
        remarks.append("Neither auditd nor audit-rules is enabled, so nothing loads the rule at boot.")
    return remarks


def _without_ours(text: str, observed: Observed, record: Record) -> str:
    return stored.without_ours(text, record.files.get(DROP_IN, []), stored.joined(observed.rule_files))


def _clean_compiled(result: Plan, observed: Observed, record: Record, stored_by_others: bool) -> None:
    """A boot since our change has carried it into augenrules' own files."""
    originals = record.things("files")
    for path, original in originals.items():
        current = observed.files[path]
        if current is None or current == original:
            continue
        cleaned = _without_ours(current, observed, record)
        compiled_once = stored.without_exemption(cleaned) == stored.without_exemption(originals[COMPILED] or "")
        if compiled_once and (path == BACKUP or (stored_by_others and cleaned == stored.without_exemption(cleaned))):
            result.operations.append(SetFile(path, current, original))
        elif cleaned != current:
            result.operations.append(SetFile(path, current, None if original is None else cleaned))
