"""Reasons not to touch a firewall. Each function raises Refusal, or lets the plan go on."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Collection

from .._core.errors import Refusal, listed
from .._core.plan import Request
from . import boot, dump, owners
from .kernel import BACKENDS
from .observe import Observed
from .rule_parser import Untranslatable, parse_rule
from .rulesets import Rulesets, using


def require_sole_control(found: Collection[str]) -> None:
    if found:
        hint = " Only state=disabled can take Docker out of the firewall." if owners.DOCKER in found else ""
        raise Refusal(
            f"This firewall is managed by {', '.join(sorted(found))}, which rewrites its rules while it runs. "
            f"Leave netfilter out for this host.{hint}"
        )


def require_replaceable_loaders(now: boot.Boot) -> None:
    loaders = [unit for unit in now.other_units if unit in boot.LOADERS]
    loaders += [f"netfilter-persistent's plugin {name}" for name in now.other_plugins]
    if loaders:
        raise Refusal(
            f"At boot this firewall depends on {', '.join(loaders)}. Only plain netfilter-persistent and "
            "iptables-services can be held back: use state=iptables_nft, or leave netfilter out for this host."
        )


def require_no_saving(now: boot.Boot) -> None:
    if now.saves_by_itself:
        raise Refusal(
            f"{' and '.join(now.saves_by_itself)} would overwrite the saved rules with the emptied tables at the "
            "next shutdown. Set that to no."
        )


def by_family(rulesets: Rulesets) -> dict[str, dump.Tables]:
    families = {BACKENDS[command].family: tables for command, tables in rulesets.items()}
    if len(families) != len(rulesets):
        raise Refusal(
            f"Rules are live in both back ends ({', '.join(sorted(rulesets))}), and packets pass through both. "
            "Move them into one, and empty the other."
        )
    return families


def require_nft_installed(observed: Observed) -> None:
    if not observed.has_nft:
        raise Refusal("nft is not installed. Install the nftables package, and leave its service disabled.")


def require_nftables_usable(observed: Observed, rules: Rulesets, request: Request) -> None:
    version = tuple(map(int, re.findall(r"\d+", observed.kernel_release)[:2]))
    legacy_nat = any("nat" in tables and BACKENDS[command].kind == "legacy" for command, tables in rules.items())
    if legacy_nat and version and version < (4, 18):
        raise Refusal(
            f"On Linux {observed.kernel_release}, NAT in nftables does nothing while the legacy nat table is loaded. "
            "Move to Linux 4.18 or later first."
        )
    if "nftables.service" in observed.boot.other_units:
        request.require_accepted(
            "flushed_by_nftables_service",
            "nftables.service is in use. Stopping or reloading it flushes every nftables table, so it would "
            "erase this firewall too.",
        )


def require_saved_rules_live(now: boot.Boot, families: Rulesets, request: Request) -> None:
    """The live rules become the boot rules, so a rule that is only in the saved files would be lost."""
    for path, text in now.saved.items():
        family = boot.FAMILY_OF[path]
        try:
            missing = _lacking(dump.parse(text, path), families.get(family, {}), family)
        except Refusal as unreadable:
            missing = [str(unreadable)]
        if missing:
            request.require_accepted(
                "unsaved_rules",
                f"{path} holds what is not live, or is written differently: {listed(missing, '; ')}. Only the live "
                "rules carry over. Save them if they are right, or load the file if it is.",
            )


def require_loader_ready(now: boot.Boot, path: str, wanted: dump.Tables, request: Request) -> None:
    """The next boot goes back to the old loader, whose file must hold the rules. With none, it cannot be compared."""
    saved = readable(now.saved.get(path, ""), path)
    if path not in now.saved:
        fault = f"no enabled loader reads {path}"
    elif saved is None:
        fault = f"{path} is not as iptables-save writes it, and cannot be compared with the rules"
    elif not wanted:
        fault = f"{path} no longer holds the rules that it did"
    else:
        missing = _lacking(wanted, saved, boot.FAMILY_OF[path])
        if not missing:
            return
        fault = f"{path} lacks {listed(missing, '; ')}"
    request.require_accepted(
        "unguarded_boot",
        f"The next boot may not have this firewall: {fault}. Mend that first, or switch and then save the rules at "
        "once, with a loader enabled.",
    )


def require_nothing_held_back(now: boot.Boot) -> None:
    if now.held_back or now.files[boot.MODULE_BLOCK] is not None:
        raise Refusal(
            "There are no iptables rules to migrate, and the firewall would stay disabled, also at boot. Go back with "
            "state=original, load the rules that you want into iptables, and migrate again."
        )


def readable(text: str, path: str) -> dump.Tables | None:
    """None for a file that only iptables-restore itself understands."""
    try:
        return dump.parse(text, path)
    except Refusal:
        return None


def _lacking(wanted: dump.Tables, held: dump.Tables, family: str) -> list[str]:
    missing = []
    for name, table in wanted.items():
        present = held.get(name, dump.Table(name))
        policies = table.base_policies.items()
        missing += [f"-P {chain} {ours}" for chain, ours in policies if present.policies.get(chain, "ACCEPT") != ours]
        for chain, rules in table.rules.items():
            texts = set(present.rules.get(chain, []))
            unmatched = [rule for rule in rules if rule not in texts]
            # People write the files by hand, so a rule may be there under another spelling.
            spare = texts.difference(rules) if unmatched else set()
            meanings = {_meaning(text, family, present) for text in spare}
            missing += [f"-A {chain} {rule}" for rule in unmatched if _meaning(rule, family, table) not in meanings]
    return missing


def _meaning(text: str, family: str, table: dump.Table) -> object:
    try:
        return replace(parse_rule(text, family, table.policies), comments=())
    except Untranslatable:
        return text


def losses_of_removal(rules: Rulesets, observed: Observed, request: Request) -> list[str]:
    """What goes with the firewall, once the user has accepted that."""
    files = {path: readable(text, path) for path, text in observed.boot.saved.items()}
    sources = [observed.live.iptables, rules, {path: tables for path, tables in files.items() if tables}]
    tables = [table for source in sources for ruleset in source.values() for table in ruleset.values()]
    for source in sources:
        with_sets = list(using(source, "--match-set|-j SET"))
        if with_sets:
            raise Refusal(
                f"These rules use an ipset, which the journal cannot bring back: {listed(with_sets, '; ')}. "
                "Leave netfilter out for this host."
            )
    unread = " and ".join(path for path, found in files.items() if found is None)
    doubt = unread and f"Only iptables-restore can read {unread}, so assume the worst. "
    losses = []
    if unread or any(table.name != "nat" and _stops_packets(table) for table in tables):
        request.require_accepted(
            "open_firewall",
            f"{doubt}The firewall stops or alters packets; without it, every port is open to the network.",
        )
        losses.append("The host has no iptables firewall: every listening port is open to whoever can reach it.")
    if any(table.policies.get("FORWARD") == "DROP" or "FORWARD" in table.rules for table in tables):
        losses.append("Where IP forwarding is on, it stays on, and iptables no longer limits what the host routes.")
    if unread or any(table.name == "nat" for table in tables):
        request.require_accepted("lost_nat", f"{doubt}The firewall translates addresses or ports, and that would stop.")
        losses.append("Address and port translation (NAT) stops.")
    return losses


def _stops_packets(table: dump.Table) -> bool:
    return "DROP" in table.policies.values() or not all(rule.endswith("-j ACCEPT") for rule in _rules(table))


def _rules(table: dump.Table) -> list[str]:
    return [rule for rules in table.rules.values() for rule in rules]


def require_no_edits(edited: list[str], request: Request) -> None:
    if edited:
        request.require_accepted(
            "lost_rule_edits",
            f"Someone changed {', '.join(edited)} outside this collection, and those changes would be lost. "
            "Save them first.",
        )
