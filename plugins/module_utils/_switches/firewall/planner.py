"""What every state of the firewall needs: its owner's edits since the last run, the guards, and the journal."""

from __future__ import annotations

import contextlib

from ..._core.errors import Refusal, listed
from ..._core.plan import Findings, Note, Plan, Request
from ..._core.record import Record
from ..._system.netfilter import dump, rulesets
from ..._system.netfilter.dump import BACKENDS
from ..._system.netfilter.rulesets import Rulesets
from . import found, guards, owners
from .boot import adoption, saved, saved_checks
from .live import edits, forwarding_plan, recent_lists
from .managers import installed, stop_plan
from .observe import Observed


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    if observed.live.ours:
        guards.require_nft_installed(observed)
    adopted, waiting = adoption.findings(observed, request, record), adoption.waiting(observed, request, record)
    loads_files = bool(waiting or (adopted and adoption.loads_files_on_return(request, record)))
    earlier, record = found.rules(record), _with(record, adopted)
    result = _move(observed, request, record)
    if loads_files and result.operations:
        _note_removed(result, earlier, found.rules(record))
    _note_waiting(result, observed, waiting)
    result.protects = bool(result.on_trial) and request.state != "disabled" and _lacks_rules(observed, record)
    if result.on_trial:
        result.forwarded_ports = rulesets.forwarded_ports(earlier or observed.live.iptables)
    if result.operations or request.state != record.state:
        learnt = {**adopted, **_meanings(observed), **found.texts(observed.boot, record.with_findings(result.found))}
        result.found.update({kind: {**things, **result.found.get(kind, {})} for kind, things in learnt.items()})
        # Otherwise the journal would grow by a whole firewall with each edit.
        result.supersedes += (found.TEXTS, *((*found.FIREWALL, found.WARNED_OF, saved.MEANINGS) if adopted else ()))
    return result


def _note_removed(result: Plan, earlier: Rulesets, now: Rulesets) -> None:
    """Some may have been live and never saved, so that the edit does not show them."""
    removed = [line for command, tables in earlier.items() for line in rulesets.lacking(tables, now.get(command, {}))]
    if removed:
        result.warnings.append(f"These rules are not in the saved file, and are removed: {listed(removed, '; ')}.")


def _note_waiting(result: Plan, observed: Observed, paths: list[str]) -> None:
    # The earlier rules are in no file any more, so a rollback could only bring these ones to iptables.
    result.one_way = bool(paths)
    for path in paths if observed.only_looked else ():
        if path not in observed.meanings:
            # Only a real run may ask iptables-restore.
            result.operations.append(Note(f"translate the changed {path}, and load it"))
        if result.operations:
            result.unmet = [line for line in result.unmet if not line.startswith(path)]
            result.warnings = [line for line in result.warnings if not line.startswith(path)]
            result.departures = [line for line in result.departures if not line.startswith(path)]
            result.departures.append(f"{path} has changed since the switch. The next run with state=nftables loads it.")


def is_lost(observed: Observed, record: Record) -> bool:
    if record.state == "disabled":
        return False
    with contextlib.suppress(Refusal):
        record = _with(record, adoption.findings(observed, Request("observed"), record))
    return _lacks_rules(observed, record)


def _lacks_rules(observed: Observed, record: Record) -> bool:
    """Whether some of what the journalled rules block now passes."""
    translated = edits.intact_translations(observed, record)
    families = {BACKENDS[command].family: tables for command, tables in found.rules(record).items()}
    return any(
        rulesets.lacking(rulesets.blocks(tables), rulesets.of_family(observed.live.iptables, family))
        for family, tables in families.items()
        if family not in translated
    )


def _with(record: Record, more: Findings) -> Record:
    return record.with_findings(more, supersedes=found.FIREWALL if more else ())


def _meanings(observed: Observed) -> Findings:
    """Later on, the modules that it takes to ask again may be gone."""
    texts = {
        saved.key_of(observed.boot.saved[path]): dump.render(meaning.tables)
        for path, meaning in observed.meanings.items()
        if meaning.tables is not None and not meaning.fault and not meaning.is_plain
    }
    return {saved.MEANINGS: texts} if texts else {}


def _move(observed: Observed, request: Request, record: Record) -> Plan:
    """A host compiles all that is imported, so each state's plan is loaded only when it is asked for."""
    if request.state == "original":
        from .original_plan import put_back

        return put_back(observed, request, record)
    guards.require_fitting(request)
    going = stop_plan.going(observed, request, record) if request.state == "disabled" else []
    stop_plan.require_no_orphans(observed, going, record)
    found_owners = observed.owners | set(installed.journalled(record))
    observed = stop_plan.without_bans(observed, [one.name for one in going])
    journalled = found.rules(record)
    rules = journalled or observed.live.iptables
    found_owners |= owners.of_chains(rules)
    if request.state != "iptables_nft":
        found_owners |= owners.of_rules(rules, observed.live.iptables)
    if request.state == "disabled":
        # Even a ufw that is off leaves chains behind.
        stoppable = {*(one.name for one in going), *({owners.UFW} & set(observed.managers))}
        found_owners -= {owners.DOCKER, *stoppable, *installed.journalled(record)}
    guards.require_sole_control(found_owners, request.state, record)
    if request.state == "disabled":
        from .disabled_plan import remove

        result = remove(observed, request, record, rules, going)
    else:
        from .nftables_plan import change_backend, translate

        result = (translate if request.state == "nftables" else change_backend)(observed, request, record, rules)
        forwarding_plan.take_back(result, observed, record)
    counts = [
        f"Before the change, {command} has {table.rule_count} rules in the table {name}."
        for command, tables in rules.items()
        for name, table in tables.items()
    ]
    result.returns["details"] = [*counts, *result.returns.get("details", [])]
    if result.on_trial and request.state != "iptables_nft":
        recent_lists.give_up(result, observed.recent, observed.live.iptables, request)
        if observed.live.iptables and not (observed.owners or going):
            result.warnings += saved_checks.unsaved(observed, rules)
    if result.operations:
        guards.require_no_saving(observed.boot)
    if result.operations and not journalled:
        _note_as_found(result, observed, rules)
    return result


def _note_as_found(result: Plan, observed: Observed, rules: Rulesets) -> None:
    moves_rules = bool(result.on_trial and rules)
    result.found.update(found.entries(rules if moves_rules else None, found.digests_of(observed.boot)))
    if moves_rules and not observed.boot.saved and not observed.owners and not result.found.get(installed.STOPPED):
        result.warnings.append(
            "Nothing known loads these iptables rules at boot. If a script of yours does, they will come back."
        )
