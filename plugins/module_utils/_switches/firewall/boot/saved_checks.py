"""Compares the files of saved rules with the rules that a move carries over, and says what to do about a difference."""

from __future__ import annotations

from typing import Iterator, Mapping

from ...._core.errors import listed
from ...._core.plan import Plan, Request, SetFile
from ...._core.record import Record
from ...._system.netfilter import dump, rulesets
from ...._system.netfilter.dump import BACKENDS
from ...._system.netfilter.rulesets import Rulesets
from .. import found
from ..observe import Observed
from .loaders import DROP_INS, FAMILY_OF, how_to_load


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
        advice = _how_to_settle(observed, path, rules)
        request.require_accepted("unsaved_rules", f"{cause}. Only the live rules carry over. {advice}")


def require_all_saved(
    observed: Observed, families: Mapping[str, dump.Tables], request: Request, record: Record
) -> None:
    """The rules become the boot rules, so one that a boot would have ended would stay for good."""
    for family, rules in families.items():
        path = observed.boot.file_of(family)
        if path is None:
            request.require_accepted(
                "unsaved_rules",
                f"Nothing known loads the rules of {dump.COMMANDS[family]} at boot, so there is no telling which of "
                "them are meant to last. The translation would load them all at every boot. Save those that should "
                "stay for netfilter-persistent or iptables-services, and enable that service.",
            )
        # The next boot loads a file that has changed since the switch, and the run reports that.
        elif path not in found.resaved(observed.boot, record) and (cause := _only_live(observed, path, rules)):
            request.require_accepted(
                "unsaved_rules",
                f"{cause}. The translation would make that permanent. If a program adds such rules, it would go on "
                f"using iptables, where an ACCEPT no longer opens anything. {_how_to_settle(observed, path, rules)}",
            )


def _only_live(observed: Observed, path: str, rules: dump.Tables) -> str | None:
    in_file = observed.meaning_of(path).tables or {}
    if extra := rulesets.lacking(rules, in_file):
        return f"These live rules are not in {path}: {listed(extra, '; ')}"
    chains = rulesets.reordered(rules, in_file)
    return f"The live rules of {listed(chains)} stand in another order than in {path}" if chains else None


def _how_to_settle(observed: Observed, path: str, rules: dump.Tables) -> str:
    live = observed.live.iptables
    if not rulesets.all_same(rulesets.of_family(live, FAMILY_OF[path]), rules):
        return "Roll back with state=original first, and do not save the rules before that."
    return _choice(observed, live, path) if rules else f"Load the file with {how_to_load(path)} first."


def fault_at_boot(observed: Observed, path: str, wanted: dump.Tables) -> str | None:
    """Why the old loader would not give these rules. With none, its file cannot be compared."""
    meaning = observed.meaning_of(path)
    if path not in observed.boot.saved:
        return f"no enabled loader reads {path}"
    if meaning.tables is None or meaning.fault:
        return f"{path} cannot be compared with the rules: {_unreadable(meaning.fault)}"
    if not wanted:
        return f"{path} no longer holds the rules that it did"
    missing = rulesets.lacking(wanted, meaning.tables)
    return f"{path} lacks {listed(missing, '; ')}" if missing else None


def how_to_mend(observed: Observed, record: Record, *risks: str) -> str:
    """For files that were overwritten by mistake. One command saves both families, so it covers all that are."""
    rules = found.rules(record)
    blocks = {path: rulesets.blocks(rulesets.of_family(rules, FAMILY_OF[path])) for path in observed.boot.saved}
    changed = [path for path in found.resaved(observed.boot, record) if rulesets.of_family(rules, FAMILY_OF[path])]
    spoilt = [path for path in changed if fault_at_boot(observed, path, blocks[path])]
    if all(found.text_of(record, path) is not None for path in spoilt):
        return (
            f"roll back with state=original and {' and '.join([*risks, 'lost_saved_edits'])} in accept, which writes "
            f"{' and '.join(spoilt)} back from the undo journal"
        )
    return (
        f"roll back with state=original and {' and '.join([*risks, 'unguarded_boot'])} in accept, and then save the "
        f"rules with {how_to_save(observed, rules, *spoilt)}"
    )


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
                f"It has no rules, so it was probably saved from the emptied tables: {how_to_mend(observed, record)}."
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


def report_untranslated(plan: Plan, observed: Observed, record: Record, resaved: dict[str, str]) -> None:
    """A plan with work only warns, and so does the one that verifies it: a failure would undo a working firewall."""
    versions = {path: found.version_of(observed.boot, path) for path in resaved}
    if plan.operations and resaved:
        plan.found[found.WARNED_OF] = dict.fromkeys(versions.values(), True)
    for path, message in resaved.items():
        known = plan.operations or versions[path] in record.things(found.WARNED_OF)
        for messages in (plan.warnings, plan.departures) if known else (plan.unmet,):
            messages.append(message)


def report_differing(plan: Plan, observed: Observed, rules: Rulesets, request: Request, record: Record) -> None:
    """The way back does not end while a block is not in force that was saved while we held the loader back."""
    written = [one.path for one in plan.operations if isinstance(one, SetFile)]
    was_held_back = any(path in record.files for path in DROP_INS.values())
    must_load = was_held_back and request.state == "original" and not request.accepts("unguarded_boot")
    for path, message in not_in_force(observed, rules, record, translated=False):
        blocks = rulesets.blocks(observed.meaning_of(path).tables or {})
        live = rulesets.of_family(observed.live.iptables, FAMILY_OF[path])
        if must_load and not plan.operations and rulesets.lacking(blocks, live):
            plan.unmet.append(message)
        elif path not in written:
            plan.warnings.append(message)
            plan.departures.append(message)


def how_to_save(observed: Observed, rules: Rulesets, *paths: str) -> str:
    """Where a host has both back ends, plain iptables-save may show the one without rules."""
    holders = {BACKENDS[command].family: command for command in rules if observed.alternatives.nft_choices}
    commands = {**dump.COMMANDS, **holders}
    return "'" + " && ".join(f"{commands[FAMILY_OF[path]]}-save > {path}" for path in paths) + "'"


def _choice(observed: Observed, rules: Rulesets, path: str) -> str:
    save = how_to_save(observed, rules, path)
    return f"If the live rules are right, save them with {save}. If the file is, run {how_to_load(path)}."


def _unreadable(fault: str | None) -> str:
    if fault:
        return f"iptables-restore does not load it ({fault})"
    return "it is not in iptables-save's format, and could not be checked with iptables-restore"
