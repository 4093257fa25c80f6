"""Plans what the next boot loads. At every operation, it loads one of the two firewalls."""

from __future__ import annotations

import re
from typing import Callable, Mapping

from ...._core import drop_in
from ...._core.drop_in import HEADER
from ...._core.plan import Plan, Request, Run, SetFile
from ...._core.record import Record
from ...._system.netfilter import dump, outline, rulesets
from ...._system.netfilter.dump import BACKENDS
from ...._system.netfilter.rulesets import Rulesets
from ...._system.systemd.units import RELOAD
from .. import found
from ..observe import Observed
from . import adoption, loaders, saved, saved_checks
from .loaders import DROP_INS, FAMILY_OF, HANDOVER, RULESET, UNCHANGED, UNIT, BootFirewall, how_to_load

_LOADER_RAN = "/run/hotpath-nftables/loader-ran"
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
    drop_in.put(plan, record, loaders.UNIT_FILE, now.files[loaders.UNIT_FILE], loaders.UNIT_TEXT)
    if len(plan.operations) > start or not now.unit.active:
        # It loads what is live already, and so proves the path that the next boot takes.
        plan.operations += [RELOAD, Run(f"start {UNIT}", ("systemctl", "restart", UNIT))]
    start = len(plan.operations)
    if not now.unit.enabled:
        plan.operations.append(Run(f"enable {UNIT}", ("systemctl", "enable", "--no-reload", UNIT)))
    if now.loaders:
        drop_in.put(plan, record, HANDOVER, now.files[HANDOVER], handover)
        drop_in.put(plan, record, loaders.COMPARER_FILE, now.files[loaders.COMPARER_FILE], loaders.COMPARER_TEXT)
    _hold_loaders_back(plan, now, record, loaders.standing_by)
    _reload_if_needed(plan, now, record, start)


def use_nothing(plan: Plan, now: BootFirewall, request: Request, record: Record) -> None:
    start = len(plan.operations)
    sets = now.ipset_plugins
    _hold_loaders_back(
        plan, now, record, lambda name: loaders.loading_only(sets) if sets else loaders.switched_off(name)
    )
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
        plan.operations[start:start] = _mend(observed, rules, request, record, takes_over)
    _reload_if_needed(plan, now, record, start)


def _hold_loaders_back(plan: Plan, now: BootFirewall, record: Record, content: Callable[[str], str]) -> None:
    for loader in now.loaders:
        path = DROP_INS[loader.name]
        drop_in.put(plan, record, path, now.files[path], content(loader.name))


def _retire_translation(plan: Plan, now: BootFirewall, request: Request, record: Record) -> None:
    if RULESET not in record.files:
        return
    if now.unit.enabled and now.files[loaders.UNIT_FILE] is None:
        # systemctl cannot disable a unit whose file someone deleted.
        plan.operations.append(Run(f"disable {UNIT}", ("rm", "-f", loaders.UNIT_LINK)))
    elif now.unit.enabled:
        plan.operations.append(Run(f"disable {UNIT}", ("systemctl", "disable", "--no-reload", UNIT)))
    if now.unit.active:
        plan.operations.append(Run(f"stop {UNIT}", ("systemctl", "stop", UNIT)))
    elif now.unit.failed:
        plan.operations.append(Run(f"clear the failure of {UNIT}", ("systemctl", "reset-failed", UNIT)))
    for path in (loaders.UNIT_FILE, loaders.COMPARER_FILE, HANDOVER):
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


def _mend(observed: Observed, rules: Rulesets, request: Request, record: Record, takes_over: bool) -> list[SetFile]:
    """Before the old loader is in charge of the boot again, its files must give the firewall, or be written back.

    `takes_over` is false where it is in charge already. Then only a file that was wiped counts.
    """
    faults = _faults(observed, rules, request, record, takes_over)
    readable = [path for path in faults if path in observed.boot.saved and request.state == "original"]
    texts = {path: text for path in readable if (text := found.text_of(record, path)) is not None}
    going_back = texts if request.accepts("lost_saved_edits") else {}
    if left := {path: fault for path, fault in faults.items() if path not in going_back}:
        advice = _advice(observed, rules, request, record, list(left), [path for path in left if path in texts])
        request.require_accepted(
            "unguarded_boot", f"The next boot may not have this firewall: {'; '.join(left.values())}. {advice}"
        )
    return [SetFile(path, observed.boot.saved[path], text) for path, text in going_back.items()]


def _faults(observed: Observed, rules: Rulesets, request: Request, record: Record, takes_over: bool) -> dict[str, str]:
    now, families = observed.boot, [BACKENDS[command].family for command in rules]
    doubtful = found.changed_at_boot(now, record)
    # `original` promises the boot that it found. iptables_nft promises the firewall that our unit loads.
    if now.unit.enabled and request.state != "original":
        for family in families:
            doubtful.append(now.file_of(family) or next(path for path in FAMILY_OF if FAMILY_OF[path] == family))
    faults = {}
    for path in doubtful:
        wanted, in_file = rulesets.of_family(rules, FAMILY_OF[path]), observed.meaning_of(path)
        if request.state == "original":
            from .saved_merge import from_file

            wanted = from_file(record, path, wanted)
        is_wiped = in_file.fault or adoption.looks_flushed(wanted, in_file.tables or {})
        matters = (wanted or path in found.saved_digests(record)) if takes_over else (wanted and is_wiped)
        if matters and (fault := saved_checks.fault_at_boot(observed, path, wanted)):
            faults[path] = fault
    return faults


def _advice(
    observed: Observed, rules: Rulesets, request: Request, record: Record, paths: list[str], journalled: list[str]
) -> str:
    ways = [] if set(paths) <= set(observed.boot.saved) else ["Enable netfilter-persistent or iptables-services."]
    if journalled:
        ways.append(
            "If that was a mistake, such as saving the emptied tables, add lost_saved_edits to accept, and the run "
            f"writes {' and '.join(journalled)} back from the undo journal."
        )
    loadable = [path for path in paths if (one := observed.meanings.get(path)) and one.tables and not one.fault]
    # They have rules, and iptables-restore could not be asked about them, or did not load them without the host.
    unread = [path for path in paths if path in observed.boot.saved and observed.meaning_of(path).tables != {}]
    if loadable and adoption.loads_files_on_return(request, record) and not request.accepts("removed_rules"):
        ways.append(f"If {' and '.join(loadable)} should be loaded all the same, add removed_rules to accept.")
    elif adoption.loads_files_on_return(request, record) and unread:
        ways.append(f"If {unread[0]} is right, go ahead, and then load it with {how_to_load(unread[0])}.")
    ways.append(
        "You can also correct the file yourself. Or go ahead, and save the rules with "
        f"{saved_checks.how_to_save(observed, rules, *paths)} once that run has succeeded; before that, it would save "
        "the emptied tables."
    )
    return " ".join(ways)


def handover_script(now: BootFirewall, families: Mapping[str, dump.Tables], translates_saved: bool) -> str:
    """The script that lets the old loader run once the saved rules have changed, with no run of ours in between.

    Our table then goes, so that a port which the new rules open is open. But a file that was saved from the emptied
    tables must not open the host. So ours stays, beside the new rules, unless they block all that it does.
    `translates_saved` is false where the saved files have changed since the rules were taken.
    """
    earlier = re.search(r"^checksum=(\w+)$", now.files[HANDOVER] or "", re.MULTILINE)
    checksum = saved.checksum("".join(now.saved.values())) if translates_saved else earlier[1] if earlier else "none"
    return f"""{HEADER}export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
checksum={checksum}

if [ "$1" = compare ]; then
    rm -f {UNCHANGED}
    [ "$(cat /dev/null {" ".join(now.saved)} 2>/dev/null | sha256sum)" = "$checksum  -" ] || exit 0
    # An edit may have been loaded, and then taken back.
    for family in {" ".join(sorted(families))}; do
        nft list tables | grep -qx "table $family {outline.TABLE}" || exit 0
    done
    [ -e {_LOADER_RAN} ] && {{ iptables-save; ip6tables-save; }} 2>/dev/null | grep -aq '^-A' || touch {UNCHANGED}
    exit 0
fi
touch {_LOADER_RAN} 2>/dev/null

# Whether a table of iptables has every line that file 3 has.
has() {{
    "$1" -w -t "$2" -S | grep -aqFxvf - /dev/fd/3
    [ $? = 1 ]
}}
{"".join(_retirement(family, tables) for family, tables in sorted(families.items()))}exit 0
"""


def _retirement(family: str, tables: dump.Tables) -> str:
    """Each of the user's rules is a line that begins with a dash, so none can end the here-document."""
    lines = ["", "complete=true"]
    for name, table in rulesets.blocks(tables).items():
        lines += [f"has {dump.COMMANDS[family]} {name} 3<<'END' || complete=false", *rulesets.lines(table), "END"]
    lines.append(f"if $complete; then nft delete table {family} {outline.TABLE} 2>/dev/null; fi")
    return "".join(f"{line}\n" for line in lines)
