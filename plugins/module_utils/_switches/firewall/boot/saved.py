"""What the files of saved rules mean. Only iptables-restore knows every spelling, so it is asked."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Iterable, Mapping

from ...._core.errors import Refusal
from ...._core.host import Host
from ...._core.record import Record
from ...._system.netfilter import dump, reader, rulesets
from ...._system.netfilter.dump import BACKENDS, Backend
from ...._system.netfilter.rulesets import Rulesets
from .loaders import FAMILY_OF

# In the journal: by a file's key, the rules that iptables-restore made of it.
MEANINGS = "saved rules"


@dataclass(frozen=True)
class Meaning:
    # None where that is unknown.
    tables: dump.Tables | None
    # Why iptables-restore does not load the file.
    fault: str | None = None
    # Whether the file reads just as iptables-save prints its rules.
    is_plain: bool = False


def as_written(text: str) -> dump.Tables | None:
    """None for a file that only iptables-restore itself understands."""
    try:
        return dump.parse(text, "the file")
    except Refusal:
        return None


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def key_of(text: str) -> str:
    """With the tables that the file repeats, so that a meaning which took no account of those is not found."""
    return checksum(text) + "".join(sorted(dump.repeated_tables(text)))


def journalled(record: Record, text: str) -> dump.Tables | None:
    known = record.things(MEANINGS).get(key_of(text))
    return None if known is None else dump.parse(known, "the undo journal")


def observe(
    host: Host, files: Mapping[str, str], live: Rulesets, kinds: Mapping[str, str], record: Record, may_ask: bool
) -> dict[str, Meaning]:
    """By path, for those files whose meaning could be learnt. `kinds` is the back end of each plain command."""
    meanings = {}
    for path, text in files.items():
        family, known = FAMILY_OF[path], journalled(record, text)
        ours = {command: tables for command, tables in live.items() if BACKENDS[command].family == family}
        backend = BACKENDS[min(ours)] if ours else Backend(family, kinds.get(dump.COMMANDS[family], ""))
        if known is not None:
            meanings[path] = Meaning(known)
        elif may_ask and (plain := _if_plain(text, [*ours.values(), {}], record)):
            meanings[path] = plain
        elif may_ask and backend.command in BACKENDS:
            busy = dump.without_blank_tables(text)
            harmless = not host.only_looks or _needs_no_new_module(busy, ours.values())
            if harmless and (meaning := _ask(host, backend, busy)):
                meanings[path] = meaning
    return meanings


def _if_plain(text: str, rules: Iterable[dump.Tables], record: Record) -> Meaning | None:
    written = as_written(text)
    if written is None:
        return None
    found = (dump.parse(one, "the undo journal") for one in record.things("iptables").values())
    printed = (tables for group in (rules, found) for tables in group if rulesets.all_same(written, tables))
    return next((Meaning(tables, is_plain=True) for tables in printed), None)


def _needs_no_new_module(text: str, live: Iterable[dump.Tables]) -> bool:
    in_use = {name for tables in live for name in dump.extensions(dump.render(tables))}
    return bool(in_use) and dump.extensions(text) <= in_use | {"ACCEPT", "DROP", "RETURN"}


def _ask(host: Host, backend: Backend, text: str) -> Meaning | None:
    """In a network namespace that lasts for this one command. None where the host allows none."""
    if not host.has("unshare") or not host.has(backend.program):
        return None
    restore, save = (" ".join(argv) for argv in (backend.argv("restore", "--wait", "10"), backend.argv("save")))
    script = f"PATH=$PATH:/usr/sbin:/sbin; {restore} >&2 || exit 99; {save}"
    answer = host.attempt(["unshare", "--net", "sh", "-c", script], text)
    if answer.status == 99:
        return Meaning(as_written(text), " ".join(answer.stderr.partition("Try `")[0].split())[:300])
    return Meaning(reader.parse_listing(answer.stdout, backend)) if answer.status == 0 else None
