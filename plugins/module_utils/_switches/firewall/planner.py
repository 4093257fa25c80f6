"""Plans the firewall's moves: first the live rules, then what the next boot loads."""

from __future__ import annotations

import contextlib

from ..._core import drop_in
from ..._core.drop_in import HEADER
from ..._core.errors import Refusal, listed
from ..._core.plan import Findings, Note, Operation, Plan, Request, Run
from ..._core.record import Record
from ..._nft.compiler import compile_rules
from ..._system.netfilter import dump, rulesets
from ..._system.netfilter.dump import BACKENDS, Backend
from ..._system.netfilter.rulesets import Rulesets
from . import cautions, details, docker, exposure, found, guards, options, owners
from .boot import adoption, alternatives, handover, loaders, persistence, saved, saved_checks
from .boot.loaders import MODULE_BLOCK, RULESET
from .live import edits, forwarding_plan, ipsec, ipsets, recent_lists, running
from .live.running import NO_TRANSLATION
from .live.swaps import Translation
from .managers import installed, return_plan, stop_plan
from .modules import unloading
from .observe import TRANSLATIONS, Observed, digest_of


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
        result.supersedes += (found.ADOPTED, found.WARNED_OF, found.TEXTS, saved.MEANINGS) if adopted else ()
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
    return record.with_findings(more, supersedes=[found.ADOPTED] if more else [])


def _meanings(observed: Observed) -> Findings:
    """Later on, the modules that it takes to ask again may be gone."""
    texts = {
        saved.checksum(observed.boot.saved[path]): dump.render(meaning.tables)
        for path, meaning in observed.meanings.items()
        if meaning.tables is not None and not meaning.fault and not meaning.is_plain
    }
    return {saved.MEANINGS: texts} if texts else {}


def _move(observed: Observed, request: Request, record: Record) -> Plan:
    if request.state == "original":
        return _put_back(observed, request, record)
    options.require_fitting(request)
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
        found_owners -= stop_plan.answered_for(observed, going) | set(installed.journalled(record))
    guards.require_sole_control(found_owners, request.state, record)
    mover = {"nftables": _translate, "iptables_nft": _change_backend, "disabled": _remove}[request.state]
    result = mover(observed, request, record, rules)
    if request.state == "disabled":
        forwarding_plan.turn_off(
            result, observed, rules, [name for one in going for name in one.tables], request, record
        )
    else:
        forwarding_plan.take_back(result, observed, record)
    result.returns["details"] = [*details.counts(rules), *result.returns.get("details", [])]
    if result.on_trial and request.state != "iptables_nft":
        recent_lists.give_up(result, observed.recent, observed.live.iptables, request)
    if result.operations:
        guards.require_no_saving(observed.boot)
    if result.operations and not journalled:
        _note_as_found(result, observed, rules)
    if (
        result.on_trial
        and observed.live.iptables
        and request.state != "iptables_nft"
        and not (observed.owners or going)
    ):
        result.warnings += saved_checks.unsaved(observed, rules)
    return result


def _translate(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Plan:
    edits.require_none(observed, observed.live.iptables, rules, request, record)
    families = guards.by_family(rules)
    compiled = compile_rules(families, options.untracked_ports(request))
    guards.require_replaceable_loaders(observed.boot)
    migrates = RULESET not in record.files or (record.state != request.state and record.applied_at is not None)
    if migrates:
        saved_checks.require_all_carried_over(observed, families, request)
    if not families:
        guards.require_nothing_held_back(observed.boot)
        return Plan(warnings=["There are no iptables rules, so there is nothing to migrate."])
    guards.require_nft_installed(observed)
    of_service = guards.require_nftables_usable(observed, rules, request, record)
    ruleset = HEADER + compiled.script
    # A firewall that has been in force must not wait for permission to come back.
    was_in_force = digest_of(ruleset) in record.things(TRANSLATIONS)
    if not was_in_force:
        ipsec.require_same_fate(rules, observed.uses_ah, observed.forwarding)
    if migrates and not was_in_force:
        saved_checks.require_all_saved(observed, families, request, record)
        guards.require_no_callers(observed, request)
    if compiled.approximations and not (record.state == "nftables" and was_in_force):
        request.require_accepted("approximate_rate_limits", " ".join(compiled.approximations))
    # Between a confirmation and its last operation, the file lags behind what is live.
    underway = record.state == request.state and record.applied_at is None and was_in_force
    loaded = observed.live.ours == compiled.digests and (underway or observed.boot.files[RULESET] == ruleset)
    translation = None if loaded else Translation(compiled.digests, compiled.script)
    result = running.change(
        observed, observed.live.iptables, {}, translation, _groundwork(observed, record, not loaded)
    )
    result.found[TRANSLATIONS] = {digest_of(ruleset): compiled.digests}
    resaved = dict(saved_checks.not_in_force(observed, rules, record, translated=True))
    persistence.use_translation(
        result, observed.boot, record, ruleset, handover.script(observed.boot, families, not resaved)
    )
    alternatives.take_back(result, observed.alternatives, record)
    result.gives_up += details.given_up(rules, compiled)
    result.returns["details"] = [f"In nftables, {compiled.rule_count} rules stand for them."]
    result.warnings += [*of_service, *compiled.warnings, *cautions.one_family_only(observed, families)]
    result.warnings += [] if options.untracked_ports(request) else cautions.unseen_connections(result, rules, record)
    saved_checks.report_untranslated(result, observed, record, resaved)
    return result


def _change_backend(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Plan:
    live = observed.live.iptables
    families = guards.by_family(rules)
    wanted = rulesets.on_nft(rules)
    if record.state != request.state:
        ipsec.require_same_fate(rules, observed.uses_ah, observed.forwarding)
    replaced = {command: tables for command, tables in live.items() if tables != wanted.get(command)}
    edits.require_none(observed, replaced, rules, request, record, edits.native_namesakes(observed, wanted))
    groundwork = _groundwork(observed, record, any(command not in live for command in wanted))
    result = running.change(observed, live, wanted, NO_TRANSLATION, groundwork)
    pointing = Plan(found=result.found)
    alternatives.choose_nft(pointing, observed.alternatives)
    if pointing.operations:
        checks = [check for path, text in observed.boot.saved.items() for check in _saved_rules_checks(path, text)]
        result.operations += [*checks, *pointing.operations]
    persistence.use_old_loaders(result, observed, wanted, request, record)
    if result.operations:
        result.warnings += guards.require_nftables_usable(observed, rules, request, record)
        saved_checks.report_differing(result, observed, wanted, request, record)
    result.gives_up += [ipsec.DIFFERENCE] if ipsec.differs(rules) else []
    result.found[found.MOVED] = dict.fromkeys(set(wanted).difference(rules), True)
    result.warnings += [
        "Long lists get slower on the nft back end, where each rule costs more than in legacy iptables. "
        "state=nftables folds them into sets.",
        *cautions.one_family_only(observed, families),
        *cautions.throttles(rules),
        *cautions.unseen_connections(result, rules, record),
    ]
    return result


def _remove(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Plan:
    live, files = observed.live, observed.boot.files
    going = stop_plan.going(observed, request, record)
    stop_plan.require_stoppable(observed, going, record)
    guards.require_replaceable_loaders(observed.boot, observed.boot.ipset_plugins)
    edits.require_none(observed, live.iptables, rules, request, record)
    # Containers that need the bridge come first, since no risk that the user accepts could help.
    for_docker = Plan()
    of_docker = docker.tables_among(live.others or [])
    docker.turn_off(for_docker, observed.docker, live.iptables, of_docker, request, record)
    going_tables = [name for one in going for name in one.tables]
    opened = exposure.opened(observed.exposure, observed.docker.moving, going_tables, request)
    losses = guards.losses_of_removal(rules, observed, request)
    lost_with_managers = stop_plan.losses(observed, going, request)
    result = running.change(observed, live.iptables, {}, NO_TRANSLATION, [])
    running.unhook_idle_tables(result, observed)
    stop_plan.switch_off(result, observed, going, record)
    ipsets.remember(result, observed.ipsets)
    result.operations += for_docker.operations
    result.gives_up = list(dict.fromkeys([*lost_with_managers, *losses, *opened, *for_docker.gives_up]))
    result.exposes += opened
    result.warnings += opened
    result.pending, result.found = for_docker.pending, {**result.found, **for_docker.found}
    staying = live.others and [name for name in live.others if not any(name in one.tables for one in going)]
    if left := [name for name in staying or [] if name not in of_docker]:
        result.warnings.append(
            f"These nftables tables were not created by this collection, and are left in place: {', '.join(left)}."
        )
    blocking = bool(request.options.get("block_modules"))
    if rules or losses or blocking or observed.boot.held_back:
        persistence.use_nothing(result, observed.boot, request, record)
    remaining = _other_users_of_nftables(observed, staying, [one.name for one in going])
    if blocking:
        unloading.block(result, observed.modules, remaining, record, files[MODULE_BLOCK])
    else:
        drop_in.take_back(result, record, MODULE_BLOCK, files[MODULE_BLOCK])
    unloading.unload(result, observed.modules, remaining)
    unloading.report_tracking(result, observed)
    return result


def _put_back(observed: Observed, request: Request, record: Record) -> Plan:
    # Once they are back, the rules are their owner's again. Docker rewrites its own at the restart that we wait for.
    underway = record.request is not None and record.request.state == "original"
    rules = {} if underway and record.applied_at and docker.was_turned_off(record) else found.rules(record)
    observed = stop_plan.without_bans(observed, installed.journalled(record))
    journalled = rules
    if underway:
        rules = return_plan.as_returned(observed, edits.with_additions(rules, observed.live.iptables), record)
    ours = edits.within_reach(observed.live.iptables, rules, record)
    # Nobody may be there to answer a refusal of a tuning's way back, and one rule must not keep the host open.
    rules, edited = edits.merged(rules, ours) if request.tuning and not underway else (rules, ours)
    edits.require_none(observed, edited, rules, request, record, edits.native_namesakes(observed, rules))
    loads = any(command not in ours for command in rules) or return_plan.is_any_stopped(observed, record)
    result = running.change(observed, ours, rules, NO_TRANSLATION, _groundwork(observed, record, loads))
    return_plan.bring_back(result, observed, journalled, request, record)
    alternatives.take_back(result, observed.alternatives, record)
    persistence.use_old_loaders(result, observed, rules, request, record)
    if return_plan.awaits_a_firewall(observed, request, record):
        forwarding_plan.keep_journalled(result, record)
    else:
        # The earlier rules stand in for a manager that is not back, but only until the next boot.
        forwarding_plan.take_back(result, observed, record, at_boot=not result.unmet)
    docker.take_back(result, observed.docker, request, record)
    saved_checks.report_differing(result, observed, rules or observed.live.iptables, request, record)
    result.warnings += cautions.unseen_connections(result, rules, record)
    return result


def _groundwork(observed: Observed, record: Record, loads_rules: bool) -> list[Operation]:
    """Rules cannot be loaded while their modules are blocked."""
    result = Plan()
    drop_in.take_back(result, record, MODULE_BLOCK, observed.boot.files[MODULE_BLOCK])
    if loads_rules:
        result.operations += unloading.reloading(observed.modules, record)
        result.operations += ipsets.making_missing(observed.ipsets, record)
    return result.operations


def _saved_rules_checks(path: str, text: str) -> list[Run]:
    """A table at a time: iptables 1.8.4 can crash when it tests several (Debian bug 960003)."""
    backend = Backend(loaders.FAMILY_OF[path], "nft")
    purpose = f"check that {backend.command} can load {path}"
    return [Run(purpose, backend.argv("restore", "--test"), table) for table in dump.sections(text)]


def _other_users_of_nftables(observed: Observed, others: list[str] | None, going: list[str]) -> list[str]:
    users = ["tables that nft is not there to list"] if others is None else [f"the table {name}" for name in others]
    users += [unit for unit in observed.boot.other_units if unit == owners.NFTABLES and unit not in going]
    return users + ([owners.DOCKER] if observed.docker.uses_nftables else [])


def _note_as_found(result: Plan, observed: Observed, rules: Rulesets) -> None:
    moves_rules = bool(result.on_trial and rules)
    result.found.update(found.first(rules if moves_rules else None, observed.boot))
    if moves_rules and not observed.boot.saved and not observed.owners and not result.found.get(installed.STOPPED):
        result.warnings.append(
            "Nothing known loads these iptables rules at boot. If a script of yours does, they will come back."
        )
