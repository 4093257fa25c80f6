"""Finds what others have changed in the live rules that a move is about to replace."""

from __future__ import annotations

from typing import Sequence

from ...._core.errors import listed
from ...._core.plan import Request
from ...._core.record import Record
from ...._system.netfilter import outline, rulesets
from ...._system.netfilter.dump import BACKENDS, Table
from ...._system.netfilter.rule_parser import parse
from ...._system.netfilter.rulesets import Rulesets
from .. import found, owners
from ..observe import TRANSLATIONS, Observed
from .swaps import TableSwap


def within_reach(live: Rulesets, rules: Rulesets, record: Record) -> Rulesets:
    """The live tables that we emptied or filled. The others are none of our business."""
    filled = record.things(found.MOVED) if rules else {}
    return rulesets.mapped(
        live, lambda its, table: table if its in filled or table.name in rules.get(its, {}) else None
    )


def with_additions(rules: Rulesets, live: Rulesets) -> Rulesets:
    """The rules, but for each table that is live whole, and with more, the live one."""

    def fuller(command: str, table: Table) -> Table:
        now = live.get(command, {}).get(table.name)
        return now if now and not rulesets.lacking({table.name: table}, {table.name: now}) else table

    return rulesets.mapped(rules, fuller)


def merged(rules: Rulesets, live: Rulesets) -> tuple[Rulesets, Rulesets]:
    """The rules with what others have added since, placed as by a revert, and the live tables that do not fit in."""
    joined = {command: dict(tables) for command, tables in rules.items()}
    others = {command: dict(tables) for command, tables in live.items()}
    for command, tables in rules.items():
        for name, table in tables.items():
            now = live.get(command, {}).get(name)
            both = now and TableSwap("", command, name, table, None).reverted(now)
            if now and both and not rulesets.lacking({name: now}, {name: both}):
                joined[command][name] = both
                del others[command][name]
    return joined, others


def intact_translations(observed: Observed, record: Record) -> list[str]:
    """The families whose table is as we loaded it."""
    outlines = [digest for digests in record.things(TRANSLATIONS).values() for digest in digests.values()]
    return [family for family, digest in observed.live.ours.items() if digest in outlines]


def require_none(
    observed: Observed, going: Rulesets, rules: Rulesets, request: Request, record: Record, more: Sequence[str] = ()
) -> None:
    """Each table that is about to go must be as the journal has it."""
    moved = {one: tables for one, tables in rulesets.on_nft(rules).items() if one in record.things(found.MOVED)}
    known = {**moved, **rules}
    places, added = [], []
    for command, tables in going.items():
        edited = {name: one for name, one in tables.items() if not rulesets.same(one, known.get(command, {}).get(name))}
        places += [f"the {name} table of {command}" for name in edited]
        added += rulesets.lacking(edited, known.get(command, {}))
    intact = intact_translations(observed, record)
    places += [f"the nftables table {family} {outline.TABLE}" for family in observed.live.ours if family not in intact]
    if places or more:
        warning = _warning([*places, *more], added, owners.of_chains(going))
        if observed.live.ours and any(parse(line).target == "ACCEPT" for line in added):
            warning += " Until then, an ACCEPT among them opens nothing that the translated firewall closes."
        request.require_accepted("lost_rule_edits", warning)


def native_namesakes(observed: Observed, rules: Rulesets) -> list[str]:
    """Native tables that loading an nft-backed table of the same name would flush."""
    backends = [(BACKENDS[command], name) for command, tables in rules.items() for name in tables]
    names = [f"{backend.family} {name}" for backend, name in backends if backend.kind == "nft"]
    return [f"the nftables table {name}" for name in names if name in (observed.live.others or [])]


def _warning(places: list[str], added: list[str], programs: set[str]) -> str:
    rules = f": {listed(added, '; ')}" if added else ""
    restart = f" Restart {', '.join(sorted(programs))} afterwards, so that it recreates its chains." if programs else ""
    return (
        f"Someone changed {', '.join(places)} outside this collection, and those changes would be lost{rules}. Do not "
        "save the rules now: that would overwrite the saved firewall with a part of it. To keep the changes, note "
        f"them, roll back with state=original, and make them again with iptables.{restart}"
    )
