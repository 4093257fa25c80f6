"""Reasons not to touch a firewall. Each function raises Refusal, or lets the plan go on."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping

from .._core.errors import Refusal, listed
from .._core.plan import Request
from . import boot, dump
from .kernel import BACKENDS
from .observe import Observed
from .rule_parser import Untranslatable, parse_rule

# By the back end's command, or by family.
Rulesets = Mapping[str, dump.Tables]


def require_sole_control(observed: Observed) -> None:
    if observed.owners:
        raise Refusal(
            f"This firewall is managed by {', '.join(observed.owners)}, which rewrites its rules while it runs. "
            "That is not supported: leave netfilter out for this host."
        )
    loaders = [unit for unit in observed.boot.other_units if unit in ("iptables.service", "ip6tables.service")]
    loaders += [f"netfilter-persistent's plugin {name}" for name in observed.boot.other_plugins]
    if loaders:
        raise Refusal(
            f"At boot this firewall depends on {', '.join(loaders)}. Only plain netfilter-persistent is supported "
            "so far: leave netfilter out for this host."
        )


def by_family(rulesets: Rulesets) -> dict[str, dump.Tables]:
    families = {BACKENDS[command].family: tables for command, tables in rulesets.items()}
    if len(families) != len(rulesets):
        raise Refusal(
            f"Rules are live in both back ends ({', '.join(sorted(rulesets))}), and packets pass through both. "
            "Move them into one, and empty the other."
        )
    return families


def require_nftables_usable(observed: Observed, request: Request) -> None:
    if not observed.has_nft:
        raise Refusal("nft is not installed. Install the nftables package, and leave its service disabled.")
    if "nftables.service" in observed.boot.other_units:
        request.require_accepted(
            "flushed_by_nftables_service",
            "nftables.service is in use. Stopping or reloading it flushes every nftables table, so it would "
            "erase the translated firewall too.",
        )


def require_saved_rules_live(observed: Observed, families: Rulesets, request: Request) -> None:
    """The live rules become the boot rules, so a rule that is only in the saved files would be lost."""
    for family, text in observed.boot.saved.items():
        path = boot.SAVED_RULES[family]
        try:
            missing = _not_live(dump.parse(text, path), families.get(family, {}), family)
        except Refusal as unreadable:
            missing = [str(unreadable)]
        if missing:
            request.require_accepted(
                "unsaved_rules",
                f"{path} holds what is not live, or is written differently: {listed(missing, '; ')}. Only the live "
                "rules carry over. Run 'netfilter-persistent save' if they are right, or 'reload' if the file is.",
            )


def require_loader_ready(observed: Observed, families: list[str], request: Request) -> None:
    """Going back hands the next boot to the old loader, which must still have rules to load."""
    bare = [boot.SAVED_RULES[family] for family in families if not observed.boot.saved_rules(family)]
    if bare:
        request.require_accepted(
            "unguarded_boot",
            f"The next boot would have no firewall: since the switch, {' and '.join(bare)} lost its rules, or "
            "netfilter-persistent was disabled. Mend that first, or go back and then save the rules at once.",
        )


def _not_live(saved: dump.Tables, live: dump.Tables, family: str) -> list[str]:
    missing = []
    for name, table in saved.items():
        present = live.get(name, dump.Table(name))
        policies = table.base_policies.items()
        missing += [f"-P {chain} {ours}" for chain, ours in policies if present.policies.get(chain, "ACCEPT") != ours]
        for chain, rules in table.rules.items():
            texts = set(present.rules.get(chain, []))
            unmatched = [rule for rule in rules if rule not in texts]
            # People write the files by hand, so a rule may be live under another spelling.
            spare = texts.difference(rules) if unmatched else set()
            meanings = {_meaning(text, family, present) for text in spare}
            missing += [f"-A {chain} {rule}" for rule in unmatched if _meaning(rule, family, table) not in meanings]
    return missing


def _meaning(text: str, family: str, table: dump.Table) -> object:
    try:
        return replace(parse_rule(text, family, table.policies), comments=())
    except Untranslatable:
        return text


def losses_of_removal(rulesets: Rulesets, saved: Mapping[str, str], request: Request) -> list[str]:
    """What goes with the firewall, once the user has accepted that."""
    stored = [dump.parse(text, boot.SAVED_RULES[family]) for family, text in saved.items()]
    tables = [table for ruleset in [*rulesets.values(), *stored] for table in ruleset.values()]
    if any("--match-set" in rule or "-j SET" in rule for table in tables for rule in _rules(table)):
        raise Refusal("Some rules use an ipset, which the journal cannot bring back. Leave netfilter out.")
    losses = []
    if any(table.name != "nat" and _stops_packets(table) for table in tables):
        request.require_accepted(
            "open_firewall", "The firewall stops or alters packets; without it, every port is open to the network."
        )
        losses.append("The host has no iptables firewall: every listening port is open to whoever can reach it.")
    if any(table.name == "nat" for table in tables):
        request.require_accepted("lost_nat", "The firewall translates addresses or ports, and that would stop.")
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
