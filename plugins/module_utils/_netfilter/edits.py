"""How the host's rules stand to the journalled ones, and so what others have changed since."""

from __future__ import annotations

import hashlib
from typing import Any, Sequence

from .._core.plan import Findings, Request
from .._core.record import Record
from . import alternatives, dump, emit, guards, rulesets
from .boot import Boot
from .kernel import BACKENDS, Backend
from .observe import TRANSLATIONS, Observed
from .rulesets import Rulesets

# In the journal: the commands of the nft back end that we moved legacy rules to.
MOVED = "moved to"
# In the journal, by number: the rules and the saved files as the users of iptables_nft left them.
_ADOPTED = "adopted"


def journalled(record: Record) -> Rulesets:
    return {command: dump.parse(text, "the journal") for command, text in _latest(record, "iptables").items()}


def _latest(record: Record, kind: str) -> dict[str, Any]:
    adopted = record.things(_ADOPTED)
    return dict(adopted[str(len(adopted))][kind]) if adopted else record.things(kind)


def adoption(observed: Observed, record: Record) -> Findings:
    """Under iptables_nft people go on using iptables, so what they made of it replaces the journalled rules."""
    if record.state != "iptables_nft" or record.applied_at is None:
        return {}
    earlier = journalled(record)
    homes = {BACKENDS[command].family: command for command in earlier}
    rules = dict(earlier)
    for command, tables in observed.live.iptables.items():
        family = BACKENDS[command].family
        if BACKENDS[command].kind == "nft":
            kind = "legacy" if alternatives.were_moved(observed.alternatives, record, family) else "nft"
            home = homes.get(family, Backend(family, kind).command)
            if rulesets.digest(tables) != rulesets.digest(earlier.get(home, {})):
                rules[home] = tables
    saved = saved_digests(observed.boot)
    if not rules or (rules == earlier and saved == _latest(record, "saved")):
        return {}
    texts = {command: dump.render(tables) for command, tables in rules.items()}
    return {
        _ADOPTED: {str(len(record.things(_ADOPTED)) + 1): {"iptables": texts, "saved": saved}},
        MOVED: dict.fromkeys(set(rulesets.on_nft(rules)).difference(rules), True),
    }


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
    """The files that an enabled loader would load, where they are not as the journal has them."""
    if not _latest(record, "iptables"):
        return []
    return [path for path in changed_at_boot(now, record) if path in now.saved]


def changed_at_boot(now: Boot, record: Record) -> list[str]:
    """The files of saved rules that have changed, or whose loader is no longer enabled."""
    digests, earlier = saved_digests(now), _latest(record, "saved")
    return [path for path in {**earlier, **digests} if digests.get(path) != earlier.get(path)]


def were_saved(record: Record) -> list[str]:
    return list(_latest(record, "saved"))
