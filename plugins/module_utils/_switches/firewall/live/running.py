"""Plans the change of the live rules. Rules are loaded before others go, and so they are when it is undone."""

from __future__ import annotations

from ...._core import drop_in
from ...._core.plan import Operation, Plan
from ...._core.record import Record
from ...._system.netfilter import rulesets
from ...._system.netfilter.dump import BACKENDS
from ...._system.netfilter.rulesets import Rulesets
from ..boot.loaders import MODULE_BLOCK
from ..modules import unloading
from ..observe import Observed
from . import ipsets
from .swaps import TableSwap, Translation, TranslationSwap

NO_TRANSLATION = Translation({})


def change(
    observed: Observed, before: Rulesets, after: Rulesets, translation: Translation | None, groundwork: list[Operation]
) -> Plan:
    """From some of the live iptables tables to others. The translation replaces our own tables; None leaves them."""
    loads: list[Operation] = []
    removals: list[Operation] = []
    for command in sorted({*before, *after}):
        old, new = before.get(command, {}), after.get(command, {})
        for name in {**old, **new}:
            if name not in new:
                removals.append(TableSwap(f"empty the {name} table of {command}", command, name, old[name], None))
            elif not rulesets.same(old.get(name), new[name]):
                loads.append(TableSwap(f"load the {name} table of {command}", command, name, old.get(name), new[name]))
    ours = Translation(observed.live.ours, observed.ours_script)
    if translation and translation.script:
        loads.append(TranslationSwap("load the translated firewall", ours, translation))
    elif translation and ours.digests:
        removals.append(TranslationSwap("delete the translated firewall", ours, translation))
    operations = [*groundwork, *loads, *removals]
    return Plan(operations=operations, on_trial=len(operations), rehearsable=not groundwork)


def unhook_idle_tables(move: Plan, observed: Observed) -> None:
    """A table of the nft back end without rules may still have its hooks. Call this before adding to the plan."""
    for command, backend in BACKENDS.items():
        hooked = {one.table for one in observed.live.hooks if (one.backend, one.family) == ("nft", backend.family)}
        idle = sorted(hooked.difference(observed.live.iptables.get(command, {}))) if backend.kind == "nft" else []
        move.operations += [
            TableSwap(f"unhook the idle {name} table of {command}", command, name, None, None) for name in idle
        ]
    move.on_trial = len(move.operations)


def groundwork_for(observed: Observed, record: Record, loads_rules: bool) -> list[Operation]:
    """Rules cannot be loaded while their modules are blocked."""
    result = Plan()
    drop_in.take_back(result, record, MODULE_BLOCK, observed.boot.files[MODULE_BLOCK])
    if loads_rules:
        result.operations += unloading.reloading(observed.modules, record)
        result.operations += ipsets.making_missing(observed.ipsets, record)
    return result.operations


def unseen_connections(result: Plan, rules: Rulesets, record: Record) -> list[str]:
    untracked = record.state == "disabled" or bool(record.request and record.request.options.get("untracked_ports"))
    if not (result.on_trial and untracked and any(rulesets.having(rules, {"--tcp-flags": r"\S+ SYN"}, negated=True))):
        return []
    return [
        "These rules drop connections that they did not see being opened. Those that were opened while connections "
        "were not tracked will hang: restart your service, so that its clients connect again."
    ]
