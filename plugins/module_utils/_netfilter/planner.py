"""Plans the firewall's moves. In each, the new firewall is live and set for boot before the old one goes."""

from __future__ import annotations

import hashlib

from .._core import drop_in
from .._core.drop_in import HEADER
from .._core.errors import Refusal
from .._core.plan import Plan, Request, Run
from .._core.record import Record
from .._systemd.units import RELOAD
from . import boot, dump, emit, guards
from .boot import LOADER_DROP_IN, RULESET, UNIT, UNIT_FILE
from .compiler import compile_rules
from .guards import Rulesets
from .kernel import BACKENDS
from .observe import Observed


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    if request.state == "iptables_nft":
        raise Refusal("The state iptables_nft is not supported yet. Use nftables, disabled or original.")
    request.refuse_options("untracked_ports", "block_modules", "confirm_timeout")
    if request.undoes:
        return _put_back(observed, request, record)
    guards.require_sole_control(observed)
    rules = _journalled(record) if record.exists else observed.live.iptables
    guards.require_no_edits(_edited_iptables(observed.live.iptables, rules) + _edited_tables(observed, record), request)
    result = (_migrate if request.state == "nftables" else _remove)(observed, request, record, rules)
    for command, tables in observed.live.iptables.items():
        result.steps.append(_empty(command, tables))
    if result.steps and not record.exists:
        result.found["iptables"] = {command: dump.render(tables) for command, tables in rules.items()}
        result.found["saved"] = _digests(observed)
        if not observed.boot.loader.enabled:
            result.warnings.append(
                "Nothing known loads these iptables rules at boot. If a script of yours does, they will come back."
            )
    return result


def _migrate(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Plan:
    families = guards.by_family(rules)
    compiled = compile_rules(families)
    if RULESET not in record.files:
        guards.require_saved_rules_live(observed, families, request)
    if not families:
        return Plan(warnings=["There are no iptables rules, so there is nothing to migrate."])
    guards.require_nftables_usable(observed, request)
    result = Plan(found={"outlines": dict.fromkeys(compiled.digests.values(), True)})
    result.gives_up = ["The same packets pass, but iptables no longer shows or changes the rules, nor counts hits."]
    result.unmet = [
        f"{path} has changed since the migration, and that change is not in force. Go back with state=original, "
        "load the rules that you want into iptables, save them, and migrate again."
        for path in _resaved(observed, record)
    ]
    unit, files = observed.boot.unit, observed.boot.files
    drop_in.put(result, record, RULESET, files[RULESET], HEADER + compiled.script)
    drop_in.put(result, record, UNIT_FILE, files[UNIT_FILE], boot.UNIT_TEXT)
    if result.steps or not unit.active or observed.live.ours != compiled.digests:
        # Loading through the unit proves the path that the next boot takes.
        result.steps.insert(0, Run("let nft check the translation", ("nft", "--check", "-f", "-"), compiled.script))
        result.steps += [RELOAD, Run("load the translated firewall", ("systemctl", "restart", UNIT))]
    loading = len(result.steps)
    if not unit.enabled:
        result.steps.append(Run(f"enable {UNIT}", ("systemctl", "enable", "--no-reload", UNIT)))
    _put_loader(result, observed, record, boot.LOADER_STANDS_BY)
    _reload_if_needed(result, observed, record, len(result.steps) > loading)
    return result


def _remove(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Plan:
    result = Plan(gives_up=guards.losses_of_removal(rules, observed.boot.saved, request))
    if observed.live.others:
        result.warnings.append(f"These nftables tables are not ours and stay: {', '.join(observed.live.others)}.")
    if rules or result.gives_up or record.exists:
        _put_loader(result, observed, record, boot.LOADER_OFF)
        _retire_translation(result, observed, request, record)
        _reload_if_needed(result, observed, record, bool(result.steps))
    return result


def _put_back(observed: Observed, request: Request, record: Record) -> Plan:
    result = Plan()
    rules = _journalled(record)
    # Tables that we never emptied are none of our business.
    ours = {
        command: {name: table for name, table in observed.live.iptables.get(command, {}).items() if name in tables}
        for command, tables in rules.items()
    }
    edited = _edited_iptables(ours, rules) + _edited_tables(observed, record) + _native_namesakes(observed, rules)
    guards.require_no_edits(edited, request)
    for command, tables in rules.items():
        if ours[command] != tables:
            result.steps.append(_restore(f"load the journalled rules into {command}", command, tables))
    drop_in.take_back(result, record, LOADER_DROP_IN, observed.boot.files[LOADER_DROP_IN])
    _retire_translation(result, observed, request, record)
    _reload_if_needed(result, observed, record, bool(result.steps))
    if result.steps:
        guards.require_loader_ready(observed, list(record.things("saved")), request)
    result.warnings += [
        f"{path} has changed since the switch. The journalled rules are live again, but the next boot loads the file."
        for path in _resaved(observed, record)
    ]
    return result


def _retire_translation(result: Plan, observed: Observed, request: Request, record: Record) -> None:
    unit, files = observed.boot.unit, observed.boot.files
    if RULESET not in record.files:
        return
    if unit.enabled:
        result.steps.append(Run(f"disable {UNIT}", ("systemctl", "disable", "--no-reload", UNIT)))
    if unit.active:
        result.steps.append(Run(f"stop {UNIT}", ("systemctl", "stop", UNIT)))
    elif unit.failed:
        result.steps.append(Run(f"clear the failure of {UNIT}", ("systemctl", "reset-failed", UNIT)))
    if observed.live.ours:
        script = "".join(map(emit.removal, sorted(observed.live.ours)))
        result.steps.append(Run("delete the translated firewall", ("nft", "-f", "-"), script))
    drop_in.take_back(result, record, UNIT_FILE, files[UNIT_FILE])
    if drop_in.is_foreign(record, RULESET, files[RULESET]):
        # Their lines mean nothing without ours around them, so the file stays whole.
        guards.require_no_edits([RULESET], request)
        result.warnings.append(f"Someone edited {RULESET}. It stays, and nothing loads it any more.")
    else:
        drop_in.take_back(result, record, RULESET, files[RULESET])


def _put_loader(result: Plan, observed: Observed, record: Record, content: str) -> None:
    if observed.boot.loader.loaded:
        drop_in.put(result, record, LOADER_DROP_IN, observed.boot.files[LOADER_DROP_IN], content)


def _reload_if_needed(result: Plan, observed: Observed, record: Record, changed: bool) -> None:
    interrupted = record.exists and record.applied_at is None
    if changed or (interrupted and (observed.boot.unit.needs_reload or observed.boot.loader.needs_reload)):
        result.steps.append(RELOAD)


def _edited_iptables(live: Rulesets, rules: Rulesets) -> list[str]:
    """Live tables that are neither empty nor as the journal has them."""
    return [
        f"the {name} table of {command}"
        for command, tables in live.items()
        for name, table in tables.items()
        if table != rules.get(command, {}).get(name)
    ]


def _edited_tables(observed: Observed, record: Record) -> list[str]:
    known = record.things("outlines")
    return [
        f"the nftables table {family} {emit.TABLE}" for family, one in observed.live.ours.items() if one not in known
    ]


def _journalled(record: Record) -> Rulesets:
    return {command: dump.parse(text, "the journal") for command, text in record.things("iptables").items()}


def _native_namesakes(observed: Observed, rules: Rulesets) -> list[str]:
    """Native tables that restoring an nft-backed table of the same name would flush."""
    backends = [(BACKENDS[command], name) for command, tables in rules.items() for name in tables]
    names = [f"{backend.family} {name}" for backend, name in backends if backend.kind == "nft"]
    return [f"the nftables table {name}" for name in names if name in (observed.live.others or [])]


def _digests(observed: Observed) -> dict[str, str]:
    """Of each family's saved rules, where there are any. Saving the same rules again changes only comments."""
    texts = {family: observed.boot.saved_rules(family) for family in observed.boot.saved}
    return {family: hashlib.sha256(text.encode(errors="replace")).hexdigest() for family, text in texts.items() if text}


def _resaved(observed: Observed, record: Record) -> list[str]:
    now, then = _digests(observed), record.things("saved")
    changed = [family for family in observed.boot.saved if now.get(family) != then.get(family)]
    return [boot.SAVED_RULES[family] for family in changed if record.exists]


def _empty(command: str, tables: dump.Tables) -> Run:
    # A legacy chain keeps its policy unless told another. The nft back end drops the chains, and their hooks.
    legacy = BACKENDS[command].kind == "legacy"
    empty = {name: table.emptied() if legacy else dump.Table(name) for name, table in tables.items()}
    return _restore(f"empty {command}", command, empty)


def _restore(purpose: str, command: str, tables: dump.Tables) -> Run:
    return Run(purpose, (f"{command}-restore", "--wait", "10"), dump.render(tables))
