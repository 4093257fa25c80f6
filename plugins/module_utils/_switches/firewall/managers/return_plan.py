"""Plans how the managers come back, and says why that is not finished."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ...._core import drop_in
from ...._core.errors import listed
from ...._core.plan import LiveChange, Operation, Plan, Request, Run, SetFile
from ...._core.record import Record
from ...._system.netfilter import rulesets
from ...._system.netfilter.dump import Table
from ...._system.netfilter.rulesets import Rulesets
from ...._system.netfilter.snapshot_parser import is_native, replacing
from ...._system.systemd.units import RELOAD
from ..boot.loaders import COPY
from ..live import ipsets
from ..observe import Observed
from ..owners import FAIL2BAN, MANAGERS, NFTABLES, UFW
from . import installed
from .installed import DISABLED, LEARNT, NOT_AT_BOOT, STOPPED, Manager, Outcome
from .stop_plan import enabling, lenient, swap_of

# In the journal: by its number, what each return came to. A manager's latest counts.
_RETURNS = "returns of managers"
# Under SELinux, a link that systemd makes belongs to system_u, and ours would belong to whoever logged in.
_LINK = 'mkdir -p "${2%/*}" && ln -sfn "$1" "$2" && { chcon -h -u system_u "$2" 2>/dev/null || true; }'


def is_any_stopped(observed: Observed, record: Record) -> bool:
    return any(not one.running for one in observed.managers.values() if one.name in record.things(STOPPED))


def awaits_a_firewall(observed: Observed, request: Request, record: Record) -> bool:
    """Whether a manager that is gone took native rules along. Until it is back, the host must not route."""
    gone = [found for name, found in record.things(STOPPED).items() if name not in (*observed.managers, FAIL2BAN)]
    return any(found["tables"] for found in gone) and not request.accepts("unguarded_boot")


def as_returned(observed: Observed, rules: Rulesets, record: Record) -> Rulesets:
    """Once the managers have been started, each table is theirs to change, or to do without."""
    stopped = [one for one in observed.managers.values() if one.name in record.things(STOPPED) and one.name != FAIL2BAN]
    outcomes = {one.name: _latest(one, record) for one in stopped}
    if not stopped or not all(one.running or outcomes[one.name] for one in stopped):
        return rules
    dropped = {
        key
        for name, outcome in outcomes.items()
        if outcome and not (outcome.fault or outcome.is_idle)
        for key in set(_learnt(name, record).loaded or ()).difference(outcome.loaded or ())
    }

    def returned(command: str, table: Table) -> Table | None:
        journalled = None if f"{command} {table.name}" in dropped else table
        return observed.live.iptables.get(command, {}).get(table.name, journalled)

    return rulesets.mapped(rules, returned)


def bring_back(plan: Plan, observed: Observed, rules: Rulesets, request: Request, record: Record) -> None:
    """Puts the starts around the plan's live operations, which must be all that it has so far."""
    swaps: list[Operation] = [one for one in plan.operations if isinstance(one, LiveChange)]
    groundwork: list[Operation] = [one for one in plan.operations if not isinstance(one, LiveChange)]
    first: list[Operation] = []
    last: list[Operation] = []
    links: list[Operation] = []
    for one in reversed(list(observed.managers.values())):
        if one.name in record.things(DISABLED):
            # ufw does not start while its file says that it is off.
            (groundwork if one.settings else links).extend(_enable(one, record.things(DISABLED)[one.name]))
        if one.name in record.things(STOPPED) and _must_start(one, record, bool(swaps)):
            last.append(_start(one, record))
            if one.name == FAIL2BAN and one.running and swaps:
                first.append(swap_of(one, one.tables, starts=False))
    _judge(plan, observed, request, record)
    copy = observed.boot.files[COPY]
    # Files that include our copy must not pass for files that protect the host.
    if last and copy is not None and not drop_in.is_foreign(record, COPY, copy):
        groundwork.append(SetFile(COPY, copy, None))
        copy = None
    plan.operations = [*groundwork, *first, *(lenient(swaps) if first else swaps), *last]
    plan.on_trial = len(plan.operations)
    if record.things(STOPPED) and not plan.operations:
        _note_missing(plan, observed, rules, record)
    plan.operations += links
    if not drop_in.is_foreign(record, COPY, copy):
        drop_in.put(plan, record, COPY, copy, _copy(observed, record) if plan.unmet else None)


def _must_start(one: Manager, record: Record, loads_tables: bool) -> bool:
    """Only a start shows what a manager's files give. So each run tries one, until a return has finished."""
    outcome, entry = _latest(one, record), _entry(one.name, record)
    if loads_tables or not (one.running or (outcome and outcome.fault)):
        return True
    if one.returned:
        return False
    if entry:
        return not entry["finished"]
    return one.name in (UFW, NFTABLES) or not set(record.things(STOPPED)[one.name]["triggers"]) <= set(one.triggers)


def _start(one: Manager, record: Record) -> Operation:
    found = record.things(STOPPED)[one.name]
    return replace(
        swap_of(replace(one, triggers=found["triggers"]), found["tables"], starts=True),
        was_running=one.running,
        ipsets=ipsets.journalled_script(record),
        stopped=_learnt(one.name, record),
        latest=_latest(one, record) or Outcome(),
    )


def _judge(plan: Plan, observed: Observed, request: Request, record: Record) -> None:
    returns = {}
    for name in installed.journalled(record):
        one, unmet = observed.managers.get(name), []
        for risk, fault, advice in _faults(name, one, observed, record):
            if request.accepts(risk):
                plan.warnings.append(fault)
            else:
                unmet.append(
                    f"{fault} {advice} Then run this again. To finish without that, add {risk} to accept "
                    "(hotpath_accept in the playbooks)."
                )
        plan.unmet += unmet
        if one and one.returned:
            returns[name] = {"outcome": asdict(one.returned), "finished": not unmet}
    if returns:
        plan.found[_RETURNS] = {str(len(record.things(_RETURNS)) + 1): returns}


def _faults(name: str, one: Manager | None, observed: Observed, record: Record) -> list[tuple[str, str, str]]:
    """Why the protection is not in force, now or at the next boot: the risk, the fault, and what mends it."""
    copy = COPY if name == NFTABLES and _copy(observed, record) else ""
    where = f" Its earlier rules are in {copy}." if copy else ""
    if one is None:
        gone = f"{name} is masked or no longer installed, so it cannot be started again, now or at boot."
        return [("unguarded_boot", gone, f"Install or unmask it.{where}")]
    outcome, at_boot, faults = _latest(one, record) or Outcome(), name in record.things(DISABLED), []
    if outcome.fault:
        fault = f"{name} did not start: {outcome.fault.rstrip('.')}."
        faults.append(("unguarded_boot", fault, f"Fix its configuration.{where}"))
    elif outcome.is_idle and name == FAIL2BAN:
        faults.append(("unguarded_boot", "fail2ban has no jail any more, so it bans nobody.", "Enable its jails."))
    elif outcome.is_idle and at_boot:
        fault = (
            f"The files of {name} no longer protect this host. Its earlier rules have been loaded in their place, and "
            "go at the next boot or restart of the service."
        )
        source = f"the text of {copy}" if copy else "the tables that 'nft list ruleset' shows"
        faults.append(("unguarded_boot", fault, f"Add {source} to the end of the file that the service loads."))
    if at_boot and not one.unit_enabled and name not in record.things(NOT_AT_BOOT):
        fault = f"{MANAGERS[name]} is disabled, so the next boot has no {name}."
        faults.append(("unguarded_boot", fault, f"Run 'systemctl enable {MANAGERS[name]}'."))
    if outcome.missing:
        fault = (
            f"These rules were live, are not in the files of {name}, and are not back: {listed(outcome.missing, '; ')}."
        )
        advice = (
            "A rule stays out if it no longer loads, or could let packets past a block that is new in the files. "
            f"Bring back what they need, or add them to its files.{where}"
        )
        faults.append(("unsaved_rules", fault, advice))
    return faults


def _copy(observed: Observed, record: Record) -> str | None:
    one = observed.managers.get(NFTABLES)
    outcome = (one and _latest(one, record)) or Outcome()
    tables = {**outcome.set_aside, **record.things(STOPPED).get(NFTABLES, {}).get("tables", {})}
    script = "".join(replacing(key, text) for key, text in tables.items() if text and is_native(key))
    return drop_in.HEADER + script if script else None


def _entry(name: str, record: Record) -> dict[str, Any] | None:
    returns = record.things(_RETURNS) if record.state == "original" else {}
    return next((returns[one][name] for one in sorted(returns, key=int, reverse=True) if name in returns[one]), None)


def _latest(one: Manager, record: Record) -> Outcome | None:
    entry = _entry(one.name, record)
    return one.returned or (Outcome(**entry["outcome"]) if entry else None)


def _learnt(name: str, record: Record) -> Outcome:
    return Outcome(**record.things(LEARNT).get(name, {}))


def _enable(one: Manager, found: Any) -> list[Operation]:
    if one.settings:
        path, text = one.settings
        edited = found if text == enabling(found, "no") else enabling(text, "yes")
        return [] if one.at_boot else [SetFile(path, text, edited)]
    missing = {path: target for path, target in found.items() if path not in one.links}
    links = [Run(f"enable {one.name} with {path}", ("sh", "-c", _LINK, "sh", to, path)) for path, to in missing.items()]
    return [*links, RELOAD] if links else []


def _note_missing(plan: Plan, observed: Observed, rules: Rulesets, record: Record) -> None:
    """What the owner's change of the files has taken away."""
    live = observed.live
    missing = [
        line
        for command, tables in rules.items()
        for line in rulesets.lacking(rulesets.blocks(tables), live.iptables.get(command, {}))
    ]
    tables = [table for name, found in record.things(STOPPED).items() if name != FAIL2BAN for table in found["tables"]]
    missing += [f"the nftables table {table}" for table in tables if table not in (live.others or [])]
    if missing:
        plan.warnings.append(f"This was live before the switch, and was not restored: {listed(missing, '; ')}.")
