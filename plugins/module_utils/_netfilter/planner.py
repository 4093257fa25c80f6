"""Plans the firewall's moves: first the live rules, then what the next boot loads."""

from __future__ import annotations

from dataclasses import replace

from .._core import drop_in
from .._core.drop_in import HEADER
from .._core.plan import Plan, Request, Run, Step
from .._core.record import Record
from . import (
    alternatives,
    boot,
    docker,
    dump,
    edits,
    guards,
    options,
    owners,
    persistence,
    rulesets,
    running,
    unloading,
)
from .boot import MODULE_BLOCK, RULESET
from .compiler import compile_rules
from .kernel import Backend
from .observe import TRANSLATIONS, Observed, digest_of
from .rulesets import Rulesets
from .running import Move

# In the journal: each file of saved rules, with its digest, that a change to nftables has warned of.
_WARNED_OF = "warned of"


def plan(observed: Observed, request: Request, record: Record) -> Move:
    adopted = edits.adoption(observed, record)
    found = {kind: {**things, **record.things(kind)} for kind, things in adopted.items()}
    result = _move(observed, request, replace(record, found={**record.found, **found}))
    if result.steps or request.state != record.state:
        result.found.update({kind: {**things, **result.found.get(kind, {})} for kind, things in adopted.items()})
    return result


def _move(observed: Observed, request: Request, record: Record) -> Move:
    if request.undoes:
        return _put_back(observed, request, record)
    options.require_fitting(request)
    journalled = edits.journalled(record)
    rules = journalled or observed.live.iptables
    found_owners = observed.owners | owners.of_chains(rules.values())
    guards.require_sole_control(found_owners - {owners.DOCKER} if request.state == "disabled" else found_owners)
    mover = {"nftables": _translate, "iptables_nft": _change_backend, "disabled": _remove}[request.state]
    result = mover(observed, request, record, rules)
    if result.steps:
        guards.require_no_saving(observed.boot)
    if result.steps and not journalled:
        _note_as_found(result, observed, rules)
    return result


def _translate(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Move:
    edits.require_none(observed, observed.live.iptables, rules, request, record)
    families = guards.by_family(rules)
    compiled = compile_rules(families, options.untracked_ports(request))
    guards.require_replaceable_loaders(observed.boot)
    if RULESET not in record.files or (record.state != request.state and record.applied_at):
        guards.require_saved_rules_live(observed.boot, families, request)
    if not families:
        guards.require_nothing_held_back(observed.boot)
        return Move(warnings=["There are no iptables rules, so there is nothing to migrate."])
    guards.require_nft_installed(observed)
    guards.require_nftables_usable(observed, rules, request)
    ruleset = HEADER + compiled.script
    # Between a confirmation and its last step, the file lags behind what is live.
    underway = record.request == request and record.applied_at is None
    loaded = observed.live.ours == compiled.digests and (underway or observed.boot.files[RULESET] == ruleset)
    script = None if loaded else compiled.script
    result = running.change(observed, observed.live.iptables, {}, script, _groundwork(observed, record, not loaded))
    result.found[TRANSLATIONS] = {digest_of(ruleset): compiled.digests}
    persistence.use_translation(result, observed.boot, record, ruleset)
    alternatives.take_back(result, observed.alternatives, record)
    result.gives_up += [
        "The same packets pass, but iptables no longer shows or changes the rules, nor counts hits.",
        *compiled.gives_up,
    ]
    result.warnings += [*compiled.warnings, *_one_family_only(observed, families)]
    _report_resaved(result, observed, record)
    return result


def _report_resaved(result: Move, observed: Observed, record: Record) -> None:
    """A plan with steps only warns, and so does the one that verifies it: a failure would undo a working firewall."""
    digests = edits.saved_digests(observed.boot)
    versions = {path: f"{path} {digests.get(path)}" for path in observed.boot.saved}
    if result.steps:
        result.found[_WARNED_OF] = dict.fromkeys(versions.values(), True)
    for path in edits.resaved(observed.boot, record):
        known = result.steps or versions[path] in record.things(_WARNED_OF)
        (result.warnings if known else result.unmet).append(
            f"{path} has changed since the switch, and that change is not in force. Go back with state=original, "
            "load the rules that you want into iptables, save them, and migrate again."
        )


def _change_backend(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Move:
    live = observed.live.iptables
    families = guards.by_family(rules)
    wanted = rulesets.on_nft(rules)
    replaced = {command: tables for command, tables in live.items() if tables != wanted.get(command)}
    edits.require_none(observed, replaced, rules, request, record, edits.native_namesakes(observed, wanted))
    groundwork = _groundwork(observed, record, any(command not in live for command in wanted))
    result = running.change(observed, live, wanted, _deletion(observed, record), groundwork)
    pointing = Plan(found=result.found)
    alternatives.choose_nft(pointing, observed.alternatives)
    if pointing.steps:
        checks = [_saved_rules_check(path, text) for path, text in observed.boot.saved.items() if text]
        result.steps += [*checks, *pointing.steps]
    persistence.use_old_loaders(result, observed.boot, rules, request, record)
    if result.steps:
        guards.require_nftables_usable(observed, rules, request)
    result.found[edits.MOVED] = dict.fromkeys(set(wanted).difference(rules), True)
    result.warnings += [
        "Long lists get slower on the nft back end, where each rule costs more than in legacy iptables. "
        "state=nftables folds them into sets.",
        *_one_family_only(observed, families),
        *_throttles(rules),
    ]
    return result


def _remove(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Move:
    live, files = observed.live, observed.boot.files
    edits.require_none(observed, live.iptables, rules, request, record)
    # Containers that need the bridge come first, since no risk that the user accepts could help.
    for_docker = Plan()
    docker.turn_off(for_docker, observed.docker, live.iptables, request, record)
    losses = guards.losses_of_removal(rules, observed, request)
    guards.require_replaceable_loaders(observed.boot)
    result = running.change(observed, live.iptables, {}, _deletion(observed, record), [])
    result.steps += [*running.unhook_idle_tables(observed), *for_docker.steps]
    result.gives_up, result.pending, result.found = losses + for_docker.gives_up, for_docker.pending, for_docker.found
    if live.others:
        result.warnings.append(f"These nftables tables are not ours and stay: {', '.join(live.others)}.")
    blocking = bool(request.options.get("block_modules"))
    if rules or losses or blocking or observed.boot.held_back:
        persistence.use_nothing(result, observed.boot, request, record)
    remaining = _other_users_of_nftables(observed, record)
    if blocking:
        unloading.block(result, observed.modules, remaining, record, files[MODULE_BLOCK])
    else:
        drop_in.take_back(result, record, MODULE_BLOCK, files[MODULE_BLOCK])
    unloading.unload(result, observed.modules, remaining)
    return result


def _put_back(observed: Observed, request: Request, record: Record) -> Move:
    # Once they are back, the rules are their owner's again. Docker rewrites its own at the restart that we wait for.
    handed_back = record.request is not None and record.request.undoes and record.applied_at is not None
    rules = {} if handed_back and docker.was_turned_off(record) else edits.journalled(record)
    ours = edits.within_reach(observed.live.iptables, rules, record)
    edits.require_none(observed, ours, rules, request, record, edits.native_namesakes(observed, rules))
    groundwork = _groundwork(observed, record, any(command not in ours for command in rules))
    result = running.change(observed, ours, rules, _deletion(observed, record), groundwork)
    alternatives.take_back(result, observed.alternatives, record)
    persistence.use_old_loaders(result, observed.boot, rules, request, record)
    docker.take_back(result, observed.docker, record)
    result.warnings += [
        f"{path} has changed since the switch. The journalled rules are live again, but the next boot loads the file."
        for path in edits.resaved(observed.boot, record)
    ]
    return result


def _groundwork(observed: Observed, record: Record, loads_rules: bool) -> list[Step]:
    """Rules cannot be loaded while their modules are blocked."""
    result = Plan()
    drop_in.take_back(result, record, MODULE_BLOCK, observed.boot.files[MODULE_BLOCK])
    return result.steps + (unloading.reloading(observed.modules, record) if loads_rules else [])


def _deletion(observed: Observed, record: Record) -> str | None:
    """The script for our tables in a state that has none."""
    return "" if observed.live.ours and RULESET in record.files else None


def _saved_rules_check(path: str, text: str) -> Run:
    backend = Backend(boot.FAMILY_OF[path], "nft")
    return Run(f"check that {backend.command} can load {path}", backend.argv("restore", "--test"), text)


def _other_users_of_nftables(observed: Observed, record: Record) -> list[str]:
    others = observed.live.others
    users = ["tables that nft is not there to list"] if others is None else [f"the table {name}" for name in others]
    users += ["a table with our name"] if observed.live.ours and RULESET not in record.files else []
    users += [unit for unit in observed.boot.other_units if unit == "nftables.service"]
    return users + ([owners.DOCKER] if observed.docker.writes_nftables else [])


def _note_as_found(result: Move, observed: Observed, rules: Rulesets) -> None:
    """Rules that stay where they are do not go into the journal, so later changes to them are not ours to undo."""
    result.found["saved"] = edits.saved_digests(observed.boot)
    if result.on_trial:
        result.found["iptables"] = {command: dump.render(tables) for command, tables in rules.items()}
    if result.on_trial and not observed.boot.saved and not observed.owners:
        result.warnings.append(
            "Nothing known loads these iptables rules at boot. If a script of yours does, they will come back."
        )


def _one_family_only(observed: Observed, families: Rulesets) -> list[str]:
    filtered = [family for family, tables in families.items() if "filter" in tables]
    if len(filtered) != 1 or not observed.has_ipv6:
        return []
    return [f"iptables leaves {'IPv6' if filtered == ['ip'] else 'IPv4'} unfiltered on this host, before and after."]


def _throttles(rules: Rulesets) -> list[str]:
    found = rulesets.using(rules, "-m (?:hashlimit|connlimit)")
    return [f"This rule limits each client, and would throttle a benchmark: {rule}" for rule in list(found)[:5]]
