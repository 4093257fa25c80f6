"""Joins a file of saved rules that its owner has edited with the journalled rules that it never held."""

from __future__ import annotations

from ..._core.record import Record
from ..._system.netfilter import dump
from ..._system.netfilter.dump import Table, Tables
from . import bans, found, managers, merge_plan, owners, rulesets, saved, snapshot_parser
from .snapshot_parser import Snapshot

# The merge goes by back end, and any will do for one family's tables.
_BACKEND = "iptables-legacy"


def joined(record: Record, path: str, journalled: Tables, in_file: Tables) -> Tables:
    """A rule that was added by hand gives way to a new block. Those of Docker and its like stay where they were."""
    baseline = from_file(record, path, journalled)
    by_owner = _snapshot(_without_programs(journalled, baseline))
    past = merge_plan.Past(by_owner, baseline=_snapshot(baseline))
    wanted = merge_plan.joined(past, _snapshot(_without_bans(record, in_file)))
    for key, text in _snapshot(journalled).items():
        known = [by_owner[key]] if key in by_owner else []
        if whole := merge_plan.carried(key, wanted.get(key), text, known, by_program=True):
            wanted[key] = whole
    return {key.split()[1]: snapshot_parser.parse(key, text) for key, text in wanted.items()}


def from_file(record: Record, path: str, journalled: Tables) -> Tables:
    """The part of the rules that the file held before the edit. Where that is unknown, all that no program wrote."""
    earlier = _earlier_meaning(record, path, journalled)
    if earlier is not None:
        return rulesets.shared(journalled, earlier)
    by_owner = _without_programs(journalled, {})
    # Docker and ufw set policies too.
    return by_owner if by_owner == journalled else _busy({name: _accepting(one) for name, one in by_owner.items()})


def _earlier_meaning(record: Record, path: str, journalled: Tables) -> Tables | None:
    text = found.text_of(record, path)
    if text is None:
        return None
    if (asked := record.things(saved.MEANINGS).get(saved.checksum(text))) is not None:
        return dump.parse(asked, "the undo journal")
    written = saved.as_written(text)
    # A rule that is spelt differently would pass for one that was only live, and outlast its removal.
    return None if written is None or rulesets.lacking(_without_bans(record, written), journalled) else written


def _without_programs(tables: Tables, staying: Tables) -> Tables:
    return _busy({name: owners.left_out(table, staying.get(name, Table(name))) for name, table in tables.items()})


def _without_bans(record: Record, tables: Tables) -> Tables:
    """fail2ban makes its chains again when it starts."""
    has_bans = owners.FAIL2BAN in managers.journalled(record)
    return bans.left_out({_BACKEND: tables}).get(_BACKEND, {}) if has_bans else tables


def _accepting(table: Table) -> Table:
    return Table(table.name, {**table.policies, **table.emptied().policies}, table.rules)


def _busy(tables: Tables) -> Tables:
    return {name: table for name, table in tables.items() if not table.is_idle}


def _snapshot(tables: Tables) -> Snapshot:
    return snapshot_parser.of_iptables({_BACKEND: tables})
