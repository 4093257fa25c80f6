"""Plans the two changes that only a reboot brings into effect: lifting audit=0, and holding journald back."""

from __future__ import annotations

from typing import Sequence

from ..._core import drop_in
from ..._core.errors import Refusal
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._system.boot.cmdline import Edit, Editor
from .observe import JOURNALD_DROP_IN, Observed, is_off

_FIRST_SYSTEMD_WITH_THE_SETTING = 246
_FIRST_SYSTEMD_WITH_KEEP = 258


def add_command_line(result: Plan, observed: Observed, request: Request, record: Record) -> None:
    setup, running, touched = observed.boot.setup, observed.boot.running, bool(record.things("command line"))
    lifts = request.state == "enabled"
    if setup is None:
        if touched or (lifts and is_off(running)):
            raise Refusal(f"The kernel parameter audit cannot be changed. {observed.boot.problem}")
        return
    if not touched and not (lifts and is_off(setup.base)):
        result.pending.reboot |= lifts and is_off(running)
        return
    wanted = observed.boot.plan(result, request, record, Editor(["audit"], _lift if lifts else lambda _words: Edit()))
    if lifts and is_off(wanted):
        raise Refusal(
            "A GRUB variable, such as tuned_params, sets audit=0. Remove the parameter there, and from the tuned "
            "profile if one sets it."
        )
    if request.state == "disabled" and is_off(wanted):
        result.gives_up.append(
            "The host's own audit=0 takes effect again, so nothing at all is audited, not even logins and sudo."
        )
    result.found["command line"] = {"edited": True}
    result.keeps_record |= lifts and is_off(setup.base)
    result.pending.reboot |= is_off(running) != is_off(wanted)


def hold_journald_back(result: Plan, observed: Observed, record: Record) -> None:
    if JOURNALD_DROP_IN not in record.files and observed.systemd_version < _FIRST_SYSTEMD_WITH_THE_SETTING:
        raise Refusal(
            "journald switches auditing on, and has no setting to prevent that before systemd "
            f"{_FIRST_SYSTEMD_WITH_THE_SETTING}. Install auditd, which can load the rule never,task."
        )
    # The second line leaves the kernel alone, also for an auditd that is installed later. Releases that cannot read
    # it ignore it, and keep the first.
    leave = "keep" if observed.systemd_version >= _FIRST_SYSTEMD_WITH_KEEP else ""
    text = f"{drop_in.HEADER}[Journal]\nAudit=no\nAudit={leave}\n"
    drop_in.put(result, record, JOURNALD_DROP_IN, observed.files[JOURNALD_DROP_IN], text)
    result.found["journald"] = {"boot_id": observed.boot_id}
    result.gives_up.append("journald gets no audit records at all, those of logins and sudo included.")
    if observed.switched_on_by is None:
        return
    if result.operations or not record.survived_a_boot(observed.boot_id):
        result.pending.reboot = True
    else:
        result.unmet.append(
            f"The host has rebooted, and {observed.switched_on_by} has switched auditing on in spite of "
            f"{JOURNALD_DROP_IN}. Roll back with state=original."
        )


def release_journald(result: Plan, observed: Observed, record: Record) -> None:
    operations_before = len(result.operations)
    drop_in.take_back(result, record, JOURNALD_DROP_IN, observed.files[JOURNALD_DROP_IN])
    changing = len(result.operations) > operations_before or record.state == "disabled"
    if record.things("journald") and observed.switched_on_by is None:
        result.pending.reboot |= changing or not record.survived_a_boot(observed.boot_id)


def _lift(words: Sequence[str]) -> Edit:
    return Edit(drop_keys=("audit",)) if is_off(words) else Edit()
