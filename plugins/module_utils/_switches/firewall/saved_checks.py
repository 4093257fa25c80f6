"""Compares the files of saved rules with the rules that a move carries over, and says what to do about a difference."""

from __future__ import annotations

from typing import Iterator, Mapping

from ..._core.errors import listed
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.netfilter import dump
from ..._system.netfilter.reader import BACKENDS
from . import found, rulesets
from .boot import FAMILY_OF, how_to_load
from .observe import Observed
from .rulesets import Rulesets


def require_all_carried_over(observed: Observed, families: Mapping[str, dump.Tables], request: Request) -> None:
    """The rules become the boot rules, so one that is only in the saved files would be lost."""
    for path in observed.boot.saved:
        meaning, rules = observed.meaning_of(path), families.get(FAMILY_OF[path], {})
        if meaning.tables is None:
            cause = f"{path} cannot be compared with the live rules: {_unreadable(meaning.fault)}"
        elif missing := rulesets.lacking(meaning.tables, rules):
            cause = f"{path} has rules that are not live: {listed(missing, '; ')}"
        else:
            continue
        live = observed.live.iptables
        if rulesets.all_same(rulesets.of_family(live, FAMILY_OF[path]), rules):
            advice = _choice(observed, live, path) if rules else f"Load the file with {how_to_load(path)} first."
        else:
            advice = "Roll back with state=original first, and do not save the rules before that."
        request.require_accepted("unsaved_rules", f"{cause}. Only the live rules carry over. {advice}")


def require_loader_ready(observed: Observed, path: str, rules: Rulesets, request: Request) -> None:
    """The next boot goes back to the old loader, whose file must hold the rules. With none, it cannot be compared."""
    meaning, wanted = observed.meaning_of(path), rulesets.of_family(rules, FAMILY_OF[path])
    advice = (
        f"Correct that in the file. Or go ahead, and save the rules with {how_to_save(observed, rules, path)} once "
        "that run has succeeded; before that, it would save the emptied tables."
    )
    if path not in observed.boot.saved:
        fault = f"no enabled loader reads {path}"
        advice = f"Enable netfilter-persistent or iptables-services. {advice}"
    elif meaning.tables is None or meaning.fault:
        fault = f"{path} cannot be compared with the rules: {_unreadable(meaning.fault)}"
    elif not wanted:
        fault = f"{path} no longer holds the rules that it did"
    elif missing := rulesets.lacking(wanted, meaning.tables):
        fault = f"{path} lacks {listed(missing, '; ')}"
    else:
        return
    request.require_accepted("unguarded_boot", f"The next boot may not have this firewall: {fault}. {advice}")


def unsaved(observed: Observed, rules: Rulesets) -> Iterator[str]:
    for path in observed.boot.saved:
        tables = observed.meaning_of(path).tables
        extra = [] if tables is None else rulesets.lacking(rulesets.of_family(rules, FAMILY_OF[path]), tables)
        if extra:
            yield (
                f"These live rules are not in {path}: {listed(extra, '; ')}. If a program adds them, it will go on "
                "using iptables, and the translated copy of its rules will go stale. In that case, roll back with "
                "state=original."
            )


def not_in_force(observed: Observed, rules: Rulesets, record: Record, translated: bool) -> Iterator[tuple[str, str]]:
    """Each file that has changed since the switch and differs from the rules, with what to do about it."""
    for path in found.resaved(observed.boot, record):
        tables, live = observed.meaning_of(path).tables, rulesets.of_family(rules, FAMILY_OF[path])
        choice = _choice(observed, rules, path)
        if not rulesets.all_same(rulesets.of_family(observed.live.iptables, FAMILY_OF[path]), live):
            choice = f"Do not save the rules until a run has brought them back to iptables. Then choose. {choice}"
        if translated and tables is not None and not tables and live:
            advice = (
                "It has no rules, so it was probably saved from the emptied tables. Roll back with state=original "
                f"and unguarded_boot in accept, and then save the rules with {how_to_save(observed, rules, path)}."
            )
        elif translated and (fault := observed.meaning_of(path).fault):
            advice = (
                f"It could not be read: {_unreadable(fault)}. Fix it, and run this again. If it only needs DNS, load "
                f"it with {how_to_load(path)} first."
            )
        elif translated:
            advice = f"Load it with {how_to_load(path)}, and run this again."
        elif tables is not None and rulesets.all_same(tables, live):
            continue
        elif tables is None or rulesets.lacking(tables, live):
            advice = f"The next boot loads it. {choice}"
        else:
            advice = f"The next boot loads it, and it lacks some of the live rules. {choice}"
        yield path, f"{path} has changed since the switch, and that change is not in force. {advice}"


def how_to_save(observed: Observed, rules: Rulesets, path: str) -> str:
    """Where a host has both back ends, plain iptables-save may show the one without rules."""
    holders = [command for command in rules if BACKENDS[command].family == FAMILY_OF[path]]
    has_both = observed.alternatives.nft_choices
    return f"'{holders[0] if holders and has_both else dump.COMMANDS[FAMILY_OF[path]]}-save > {path}'"


def _choice(observed: Observed, rules: Rulesets, path: str) -> str:
    save = how_to_save(observed, rules, path)
    return f"If the live rules are right, save them with {save}. If the file is, run {how_to_load(path)}."


def _unreadable(fault: str | None) -> str:
    if fault:
        return f"iptables-restore does not load it ({fault})"
    return "it is not in iptables-save's format, and could not be checked with iptables-restore"
