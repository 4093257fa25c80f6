"""When rules that their owner has changed replace the journalled ones. A flushed firewall must never do so."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from ...._core.errors import Refusal, listed
from ...._core.plan import Findings, Request
from ...._core.record import Record
from ...._system.netfilter import dump, rulesets
from ...._system.netfilter.dump import BACKENDS, Backend
from .. import found
from ..observe import Observed
from . import alternatives, loaders, saved_checks


class _Candidate(NamedTuple):
    # The command that the rules go back to.
    home: str
    tables: dump.Tables
    # The files of saved rules that go with them.
    paths: list[str]


def findings(observed: Observed, request: Request, record: Record) -> Findings:
    if record.applied_at is None or record.state in (None, "original"):
        return {}
    earlier, digests_now = found.rules(record), found.digests_of(observed.boot)
    rules, digests = dict(earlier), dict(found.saved_digests(record))
    seek = {"iptables_nft": _edited_in_place, "nftables": _loaded_from_files}.get(record.state or "")
    loaded = list(seek(observed, request, record)) if seek else []
    unloaded = [one for one in _only_saved(observed, request, record) if one.home not in [its.home for its in loaded]]
    for one in (*loaded, *unloaded):
        if rulesets.digest(one.tables) != rulesets.digest(earlier.get(one.home, {})):
            rules[one.home] = one.tables
        digests = {path: digest for path, digest in digests.items() if path not in one.paths}
        digests.update({path: digests_now[path] for path in one.paths if path in digests_now})
    if not rules or (rules == earlier and digests == found.saved_digests(record)):
        return {}
    moved = set(rulesets.on_nft(rules)).difference(rules) if record.state == "iptables_nft" else set()
    return {**found.entries(rules, digests), found.MOVED: dict.fromkeys(moved, True)}


def _edited_in_place(observed: Observed, request: Request, record: Record) -> Iterator[_Candidate]:
    """Under iptables_nft people go on using iptables."""
    earlier = found.rules(record)
    homes = {BACKENDS[command].family: command for command in earlier}
    for command, tables in observed.live.iptables.items():
        family, kind = BACKENDS[command]
        if kind != "nft":
            continue
        moved = alternatives.were_moved(observed.alternatives, record, family)
        home = homes.get(family, Backend(family, "legacy" if moved else "nft").command)
        path = observed.boot.file_of(family)
        in_file = observed.meaning_of(path).tables if path else None
        journalled = earlier.get(home, {})
        if lost := _lost_despite(in_file, journalled, tables):
            request.require_accepted("lost_rule_edits", _flushed(command, path, lost))
        # A file that has not changed says nothing of the rules that it never held.
        elif not (in_file and path in found.resaved(observed.boot, record)) and looks_flushed(journalled, tables):
            request.require_accepted("lost_rule_edits", _flushed(command, None, rulesets.lacking(journalled, tables)))
        else:
            known = in_file is None or _is_in_force(in_file, journalled, tables, request.state == "nftables")
            yield _Candidate(home, tables, [one for one, its in loaders.FAMILY_OF.items() if its == family and known])
    for family, home in homes.items():
        if not rulesets.of_family(observed.live.iptables, family):
            yield from _saved_before_a_flush(observed, request, record, home)


def _saved_before_a_flush(observed: Observed, request: Request, record: Record, home: str) -> Iterator[_Candidate]:
    """The journal knows nothing of a port that was closed since the last run, and would open it again."""
    path = observed.boot.file_of(BACKENDS[home].family)
    in_file = observed.meaning_of(path).tables if path in found.resaved(observed.boot, record) and path else None
    if not path or not in_file:
        return
    if removed := rulesets.lacking(rulesets.blocks(found.rules(record)[home]), in_file):
        request.require_accepted(
            "lost_rule_edits",
            f"The live rules are gone, and {path} has changed since the switch: it no longer has "
            f"{listed(removed, '; ')}. If the file is right, load it with {loaders.how_to_load(path)} and run this "
            "again. If you go ahead, the rules in the undo journal are loaded instead.",
        )
    else:
        yield _Candidate(home, in_file, [path])


def _is_in_force(in_file: dump.Tables, journalled: dump.Tables, live: dump.Tables, translating: bool) -> bool:
    """Whether the live rules have what the file has gained, and lack what it has lost."""
    # A file that counts as translated is no longer loaded, not even at boot. So no rule and no order may differ.
    if translating:
        return rulesets.all_same(in_file, live)
    removed = set(rulesets.lacking(journalled, in_file))
    return not rulesets.lacking(in_file, live) and removed <= set(rulesets.lacking(journalled, live))


def _lost_despite(in_file: dump.Tables | None, journalled: dump.Tables, live: dump.Tables) -> list[str]:
    """What the journal and the file both hold, and the live rules lack."""
    missing = rulesets.lacking(journalled, live) if in_file else []
    removed = set(rulesets.lacking(journalled, in_file)) if missing and in_file else set()
    return [line for line in missing if line not in removed]


def looks_flushed(journalled: dump.Tables, live: dump.Tables) -> bool:
    """With no second witness: a DROP policy is gone, or all rules of a table, or all of a chain that had several."""
    for name, table in journalled.items():
        chains = [{chain: rules} for chain, rules in table.rules.items() if len(rules) > 1]
        parts = [dump.Table(name, {}, rules) for rules in (table.rules, *chains)]
        parts += [dump.Table(name, {chain: policy}) for chain, policy in table.policies.items()]
        if any(0 < len(rulesets.lines(part)) == len(rulesets.lacking({name: part}, live)) for part in parts):
            return True
    return False


def _flushed(command: str, path: str | None, lost: list[str]) -> str:
    going_ahead = "If you go ahead, the rules in the undo journal replace the live ones."
    if path is None:
        return f"{command} seems to have been flushed. It has lost {listed(lost, '; ')}. {going_ahead}"
    return (
        f"{command} has lost what the undo journal and {path} both hold: {listed(lost, '; ')}. Load the file again "
        f"with {loaders.how_to_load(path)} or, if you no longer want those rules, remove them from it too. Then run "
        f"this again. {going_ahead}"
    )


def _loaded_from_files(observed: Observed, request: Request, record: Record) -> Iterator[_Candidate]:
    """Under nftables, a file that has changed and that the old loader has put in force."""
    for path in found.resaved(observed.boot, record):
        family, in_file = loaders.FAMILY_OF[path], observed.meaning_of(path).tables
        earlier = {one: tables for one, tables in found.rules(record).items() if BACKENDS[one].family == family}
        live = {one: tables for one, tables in observed.live.iptables.items() if BACKENDS[one].family == family}
        if not in_file or len({*live, *earlier}) != 1:
            continue
        if not live and family not in observed.live.ours:
            yield from _saved_before_a_flush(observed, request, record, *earlier)
        for command, tables in live.items():
            if rulesets.lacking(in_file, tables):
                continue
            removed = rulesets.lacking(rulesets.blocks(earlier.get(command, {})), tables)
            if not removed or request.accepts("removed_rules"):
                # Otherwise the file has been edited again since it was loaded, and must not count as translated.
                yield _Candidate(command, tables, [path] if rulesets.all_same(in_file, tables) else [])
            elif not request.accepts("lost_rule_edits"):
                raise _blocks_less(observed, record, path, removed)


def loads_files_on_return(request: Request, record: Record) -> bool:
    """Whether `original` loads what was saved while we held the loader back."""
    return request.state == "original" and record.state in ("nftables", "disabled")


def waiting(observed: Observed, request: Request, record: Record) -> list[str]:
    """Under nftables, the files that have changed and that nothing has loaded yet."""
    if not (record.state == request.state == "nftables" and record.applied_at):
        return []
    families = {BACKENDS[command].family for command in found.rules(record)}
    return [
        path
        for path in found.resaved(observed.boot, record)
        if not rulesets.of_family(observed.live.iptables, loaders.FAMILY_OF[path])
        if loaders.FAMILY_OF[path] in observed.live.ours or loaders.FAMILY_OF[path] not in families
        # The plan that verifies a move must not take up what that move has passed over.
        if found.version_of(observed.boot, path) not in record.things(found.WARNED_OF)
    ]


def _only_saved(observed: Observed, request: Request, record: Record) -> Iterator[_Candidate]:
    """Files that this run puts in force, without the old loader."""
    returns = loads_files_on_return(request, record)
    for path in found.resaved(observed.boot, record) if returns else waiting(observed, request, record):
        family, meaning, rules = loaders.FAMILY_OF[path], observed.meanings.get(path), found.rules(record)
        if meaning is None or meaning.fault or not meaning.tables:
            continue
        plain = Backend(family, observed.alternatives.backends.get(dump.COMMANDS[family], "nft")).command
        home = plain if plain in rules else next((one for one in rules if BACKENDS[one].family == family), plain)
        earlier, tables = rules.get(home, {}), meaning.tables
        if returns:
            from .saved_merge import joined

            tables = joined(record, path, earlier, tables)
        removed = rulesets.lacking(rulesets.blocks(earlier), tables)
        if not removed or request.accepts("removed_rules"):
            yield _Candidate(home, tables, [path])
        # On the way back, the check of the next boot offers every way out.
        elif not returns:
            raise _blocks_less(observed, record, path, removed)


def _blocks_less(observed: Observed, record: Record, path: str, removed: list[str]) -> Refusal:
    return Refusal(
        f"{path} has changed, and it no longer has {listed(removed, '; ')}. If the file is right, add removed_rules "
        "to accept (hotpath_accept in the playbooks). If it was overwritten by mistake, "
        f"{saved_checks.how_to_mend(observed, record, *['lost_rule_edits'] * bool(observed.live.iptables))}.",
        "removed_rules",
    )
