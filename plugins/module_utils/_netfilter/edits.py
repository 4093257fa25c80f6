"""How the host's rules stand to the journalled ones, and so what others have changed since."""

from __future__ import annotations

import hashlib
from typing import Sequence

from .._core.plan import Request
from .._core.record import Record
from . import dump, emit, guards, rulesets
from .boot import Boot
from .kernel import BACKENDS
from .observe import TRANSLATIONS, Observed
from .rulesets import Rulesets

# In the journal: the commands of the nft back end that we moved legacy rules to.
MOVED = "moved to"


def journalled(record: Record) -> Rulesets:
    return {command: dump.parse(text, "the journal") for command, text in record.things("iptables").items()}


def within_reach(live: Rulesets, rules: Rulesets, record: Record) -> Rulesets:
    """The live tables that we emptied or filled. The others are none of our business."""
    filled = record.things(MOVED) if rules else {}
    reached = {
        command: {name: table for name, table in tables.items() if command in filled or name in rules.get(command, {})}
        for command, tables in live.items()
    }
    return {command: tables for command, tables in reached.items() if tables}


def require_none(
    observed: Observed, going: Rulesets, rules: Rulesets, request: Request, record: Record, more: Sequence[str] = ()
) -> None:
    """Each table that is about to go must be as the journal has it."""
    moved = {command: tables for command, tables in rulesets.on_nft(rules).items() if command in record.things(MOVED)}
    known = {**moved, **rules}
    edited = [
        f"the {name} table of {command}"
        for command, tables in going.items()
        for name, table in tables.items()
        if not rulesets.same(table, known.get(command, {}).get(name))
    ]
    outlines = [digest for digests in record.things(TRANSLATIONS).values() for digest in digests.values()]
    ours = observed.live.ours.items()
    edited += [f"the nftables table {family} {emit.TABLE}" for family, digest in ours if digest not in outlines]
    guards.require_no_edits([*edited, *more], request)


def native_namesakes(observed: Observed, rules: Rulesets) -> list[str]:
    """Native tables that loading an nft-backed table of the same name would flush."""
    backends = [(BACKENDS[command], name) for command, tables in rules.items() for name in tables]
    names = [f"{backend.family} {name}" for backend, name in backends if backend.kind == "nft"]
    return [f"the nftables table {name}" for name in names if name in (observed.live.others or [])]


def saved_digests(now: Boot) -> dict[str, str]:
    """Of each file of saved rules that has any. Saving the same rules again does not change it."""
    digests = {}
    for path, text in now.saved.items():
        tables = guards.readable(text, path)
        if tables is None:
            digests[path] = hashlib.sha256(text.encode(errors="replace")).hexdigest()
        elif tables:
            digests[path] = rulesets.digest(tables)
    return digests


def resaved(now: Boot, record: Record) -> list[str]:
    if not record.things("iptables"):
        return []
    digests = saved_digests(now)
    return [path for path in now.saved if digests.get(path) != record.things("saved").get(path)]
