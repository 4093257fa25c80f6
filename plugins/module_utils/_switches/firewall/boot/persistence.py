"""Plans what the next boot loads. At every operation, it loads one of the two firewalls."""

from __future__ import annotations

from typing import Callable

from ...._core import drop_in
from ...._core.plan import Plan, Request, Run
from ...._core.record import Record
from ...._system.netfilter.rulesets import Rulesets
from ...._system.systemd.units import RELOAD
from ..observe import Observed
from . import next_boot
from .loaders import (
    COMPARER_FILE,
    COMPARER_TEXT,
    DROP_INS,
    HANDOVER,
    RULESET,
    UNIT,
    UNIT_FILE,
    UNIT_LINK,
    UNIT_TEXT,
    BootFirewall,
    loading_only,
    standing_by,
    switched_off,
)

# Makes a loader active without running it: its file may differ from the live rules. One command, which outlives a
# killed module, because a loader that is left without its ExecStart would load nothing at a restart.
_MARK_ACTIVE = """set -f; trap '' HUP INT TERM PIPE
folder=/run/systemd/system/$1.d; mkdir -p "$folder"
printf '%s\\n' [Unit] ConditionPathExists= [Service] ExecStart= ExecStart=/bin/true ExecStartPost= \\
    > "$folder/zzz-hotpath.conf"
systemctl daemon-reload && systemctl start "$1"
rm -f "$folder/zzz-hotpath.conf"; rmdir "$folder"; systemctl daemon-reload"""


def use_translation(plan: Plan, now: BootFirewall, record: Record, ruleset: str, handover: str) -> None:
    start = len(plan.operations)
    drop_in.put(plan, record, RULESET, now.files[RULESET], ruleset)
    drop_in.put(plan, record, UNIT_FILE, now.files[UNIT_FILE], UNIT_TEXT)
    if len(plan.operations) > start or not now.unit.active:
        # It loads what is live already, and so proves the path that the next boot takes.
        plan.operations += [RELOAD, Run(f"start {UNIT}", ("systemctl", "restart", UNIT))]
    start = len(plan.operations)
    if not now.unit.enabled:
        plan.operations.append(Run(f"enable {UNIT}", ("systemctl", "enable", "--no-reload", UNIT)))
    if now.loaders:
        drop_in.put(plan, record, HANDOVER, now.files[HANDOVER], handover)
        drop_in.put(plan, record, COMPARER_FILE, now.files[COMPARER_FILE], COMPARER_TEXT)
    _hold_loaders_back(plan, now, record, standing_by)
    _reload_if_needed(plan, now, record, start)


def use_nothing(plan: Plan, now: BootFirewall, request: Request, record: Record) -> None:
    start = len(plan.operations)
    sets = now.ipset_plugins
    _hold_loaders_back(plan, now, record, lambda name: loading_only(sets) if sets else switched_off(name))
    _retire_translation(plan, now, request, record)
    _reload_if_needed(plan, now, record, start)


def use_old_loaders(plan: Plan, observed: Observed, rules: Rulesets, request: Request, record: Record) -> None:
    now, start = observed.boot, len(plan.operations)
    # One that a boot has skipped cannot be reloaded, and what requires it would start it.
    skipped = [one.name for one in now.loaders if one.name in now.held_back and one.enabled and not one.active]
    # Starting iptables-services would stop firewalld.
    skipped = [] if "firewalld.service" in now.other_units else skipped
    plan.operations += [Run(f"mark {name} as started", ("sh", "-c", _MARK_ACTIVE, "sh", name)) for name in skipped]
    for path in DROP_INS.values():
        drop_in.take_back(plan, record, path, now.files[path])
    _retire_translation(plan, now, request, record)
    takes_over = len(plan.operations) > start
    # Under iptables_nft a flushed firewall can be saved too, and the journal is then its only copy.
    if takes_over or (request.state == "original" != record.state):
        plan.operations[start:start] = next_boot.mend(observed, rules, request, record, takes_over)
    _reload_if_needed(plan, now, record, start)


def _hold_loaders_back(plan: Plan, now: BootFirewall, record: Record, content: Callable[[str], str]) -> None:
    for loader in now.loaders:
        path = DROP_INS[loader.name]
        drop_in.put(plan, record, path, now.files[path], content(loader.name))


def _retire_translation(plan: Plan, now: BootFirewall, request: Request, record: Record) -> None:
    if RULESET not in record.files:
        return
    if now.unit.enabled and now.files[UNIT_FILE] is None:
        # systemctl cannot disable a unit whose file someone deleted.
        plan.operations.append(Run(f"disable {UNIT}", ("rm", "-f", UNIT_LINK)))
    elif now.unit.enabled:
        plan.operations.append(Run(f"disable {UNIT}", ("systemctl", "disable", "--no-reload", UNIT)))
    if now.unit.active:
        plan.operations.append(Run(f"stop {UNIT}", ("systemctl", "stop", UNIT)))
    elif now.unit.failed:
        plan.operations.append(Run(f"clear the failure of {UNIT}", ("systemctl", "reset-failed", UNIT)))
    for path in (UNIT_FILE, COMPARER_FILE, HANDOVER):
        drop_in.take_back(plan, record, path, now.files[path])
    if drop_in.is_foreign(record, RULESET, now.files[RULESET]):
        # Their lines mean nothing without ours around them, so the file stays whole.
        if record.state != request.state:
            cause = (
                f"Someone edited {RULESET}, which would no longer be loaded. Make those changes again with iptables."
            )
            request.require_accepted("lost_rule_edits", cause)
        plan.warnings.append(f"Someone edited {RULESET}. It stays, and nothing loads it any more.")
    else:
        drop_in.take_back(plan, record, RULESET, now.files[RULESET])


def _reload_if_needed(plan: Plan, now: BootFirewall, record: Record, start: int) -> None:
    interrupted = record.exists and record.applied_at is None
    if len(plan.operations) > start or (interrupted and any(unit.needs_reload for unit in (now.unit, *now.loaders))):
        plan.operations.append(RELOAD)
