"""Joins a file of saved rules that its owner has edited with the journalled rules that it never held.

The rules of Docker and of the managers always come from the journal. A file's copy of them may be stale.
"""

from __future__ import annotations

from ...._core.record import Record
from ...._system.netfilter import rulesets, snapshot_parser
from ...._system.netfilter.docker import OWNERS_CHAIN, is_engine_rule_in
from ...._system.netfilter.dump import Snapshot, Table, Tables
from ...._system.netfilter.rule_parser import parse
from ...._system.netfilter.rulesets import busy
from .. import found, owners
from ..managers import installed, merge_plan
from . import saved


class _Programs:
    """Those that had rules at the switch."""

    def __init__(self, record: Record) -> None:
        names = owners.of_chains(found.rules(record)) | set(installed.journalled(record))
        self.have_docker, self._chain = owners.DOCKER in names, owners.chain_pattern(names)

    def own(self, chain: str) -> bool:
        return chain != OWNERS_CHAIN and bool(self._chain.fullmatch(chain))

    def need(self, chain: str) -> bool:
        return bool(self._chain.fullmatch(chain))

    def wrote(self, chain: str, rule: str) -> bool:
        is_dockers = self.have_docker and is_engine_rule_in(chain, parse(rule))
        return is_dockers or self.own(chain) or self.own(parse(rule).target)

    def left_out(self, tables: Tables) -> Tables:
        kept = (table.keeping(lambda chain, rule: not self.wrote(chain, rule)) for table in tables.values())
        return busy(table.without(set(filter(self.own, table.policies))) for table in kept)


def joined(record: Record, path: str, journalled: Tables, in_file: Tables) -> Tables:
    """A rule that was added by hand gives way to a new block, and goes with a chain that it needs."""
    programs, journalled = _Programs(record), rulesets.respelt(journalled, in_file)
    earlier = _at_boot(programs, from_file(record, path, journalled), journalled)
    now = _at_boot(programs, in_file, journalled)
    past = merge_plan.Past(_snapshot(journalled), baseline=_snapshot(earlier))
    tables = []
    for key, text in merge_plan.joined(past, _snapshot(now)).items():
        table = snapshot_parser.parse(key, text)
        before, after = (_user_chains(one.get(table.name)) for one in (earlier, now))
        tables.append(table.without(before - after))
    return busy(tables)


def from_file(record: Record, path: str, journalled: Tables) -> Tables:
    """The owner's rules that the file held before the edit. Where that is unknown, all of them."""
    programs = _Programs(record)
    by_owner, text = programs.left_out(journalled), found.text_of(record, path)
    if text is not None and (asked := saved.journalled(record, text)) is not None:
        return rulesets.shared(by_owner, programs.left_out(asked))
    written = None if text is None else saved.as_written(text)
    # A rule that is spelt differently would pass for one that was only live, and outlast its removal.
    if written is not None and not rulesets.lacking(programs.left_out(written), by_owner):
        return rulesets.shared(by_owner, programs.left_out(written))
    if programs.have_docker and "filter" in by_owner:
        by_owner["filter"].policies["FORWARD"] = "ACCEPT"
    return busy(by_owner.values())


def _at_boot(programs: _Programs, in_file: Tables, journalled: Tables) -> Tables:
    """What the file and the programs give between them."""
    names = {**journalled, **in_file}
    return busy(_started(programs, in_file.get(name), journalled.get(name, Table(name))) for name in names)


def _started(programs: _Programs, in_file: Table | None, live: Table) -> Table:
    is_live = set(live.entries())
    table = (in_file or live.emptied()).keeping(lambda *one: one in is_live or not programs.wrote(*one))
    table = table.without(set(filter(programs.own, table.policies)).difference(live.policies))
    table.policies.update({chain: "-" for chain in live.policies if programs.need(chain)})
    for chain, rules in live.rules.items():
        held = table.rules.get(chain, [])
        if programs.own(chain):
            table.rules[chain] = rules
        elif added := {rule for rule in rules if programs.wrote(chain, rule)}.difference(held):
            table.policies.setdefault(chain, "-" if live.policies[chain] == "-" else "ACCEPT")
            table.rules[chain] = merge_plan.woven(held, rules, added, _behind if programs.need(chain) else _in_front)
    return table


def _in_front(_run: list[str], _new: list[str]) -> int:
    return 0


def _behind(_run: list[str], new: list[str]) -> int:
    return len(new)


def _user_chains(table: Table | None) -> set[str]:
    return set(table.policies).difference(table.base_policies) if table else set()


def _snapshot(tables: Tables) -> Snapshot:
    """Any back end will do for the tables of one family."""
    return snapshot_parser.of_iptables({"iptables-legacy": tables})
