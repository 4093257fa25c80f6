"""Reasons not to touch a firewall. Each function raises Refusal, or lets the plan go on."""

from __future__ import annotations

import re
from typing import Collection

from ..._core.errors import Refusal, listed
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.netfilter import dump, outline
from ..._system.netfilter.dump import BACKENDS, LOADERS
from ..._system.netfilter.rule_parser import parse
from ..._system.netfilter.rulesets import Rulesets
from . import owners
from .boot import loaders
from .observe import Observed

LOST_NAT = "Address and port translation (NAT) stops."


def require_sole_control(found: Collection[str], state: str, record: Record) -> None:
    if found:
        first = "Roll back with state=original, and leave" if record.exists else "Leave"
        removable = state != "disabled" and set(found) <= {owners.DOCKER, *owners.MANAGERS}
        hint = f" Only state=disabled can take {', '.join(sorted(found))} out of the firewall." if removable else ""
        raise Refusal(
            f"This firewall is managed by {', '.join(sorted(found))}, which rewrites its rules while it runs. "
            f"{first} netfilter out for this host.{hint}"
        )


def require_no_callers(observed: Observed, request: Request) -> None:
    if observed.callers:
        request.require_accepted(
            "later_rules",
            f"These run iptables to change rules: {listed(observed.callers)}. After the translation, an ACCEPT that "
            "they add opens nothing, and they can remove no rule. Under state=iptables_nft, they go on working.",
        )


def require_no_remains(observed: Observed) -> None:
    remains = [f"the nftables table {family} {outline.TABLE}" for family in observed.live.ours]
    remains += [loaders.DROP_INS[loader] for loader in observed.boot.held_back]
    if remains:
        raise Refusal(
            f"This host has {', '.join(remains)}, but no undo journal to roll back with. Restore the undo journal "
            "from a backup, or follow 'Undoing it by hand' in the manual of netfilter."
        )


def require_replaceable_loaders(now: loaders.BootFirewall, spared: Collection[str] = ()) -> None:
    unknown = [unit for unit in now.other_units if unit in LOADERS]
    unknown += [f"netfilter-persistent's plugin {name}" for name in now.other_plugins if name not in spared]
    if unknown:
        raise Refusal(
            f"At boot this firewall depends on {', '.join(unknown)}. Only plain netfilter-persistent and "
            "iptables-services can be kept from loading their rules: use state=iptables_nft, or leave netfilter out "
            "for this host."
        )


def require_no_saving(now: loaders.BootFirewall) -> None:
    if now.saves_by_itself:
        raise Refusal(
            f"{' and '.join(now.saves_by_itself)} would overwrite the saved rules with the emptied tables at the next "
            "shutdown. Set that to 'no'."
        )


def by_family(rulesets: Rulesets) -> dict[str, dump.Tables]:
    families = {BACKENDS[command].family: tables for command, tables in rulesets.items()}
    if len(families) != len(rulesets):
        raise Refusal(
            f"Rules are live in both back ends ({', '.join(sorted(rulesets))}), and packets pass through both. "
            "Add the rules of one to the other. Then set the policies of the first to ACCEPT, and only after that "
            "flush it: a flush under a DROP policy locks you out."
        )
    return families


def require_nft_installed(observed: Observed) -> None:
    if not observed.has_nft:
        raise Refusal(
            "nft is not installed. Install the nftables package, and run this again. Do not start or enable "
            "nftables.service, which flushes every table."
        )


def require_nftables_usable(observed: Observed, rules: Rulesets, request: Request, record: Record) -> list[str]:
    """Returns warnings."""
    version = tuple(map(int, re.findall(r"\d+", observed.kernel_release)[:2]))
    legacy_nat = any("nat" in tables and BACKENDS[command].kind == "legacy" for command, tables in rules.items())
    if legacy_nat and version and version < (4, 18):
        raise Refusal(
            f"On Linux {observed.kernel_release}, NAT in nftables does nothing while the legacy nat table is loaded. "
            "Move to Linux 4.18 or later first."
        )
    if "nftables.service" not in observed.boot.other_units:
        return []
    risk = (
        "nftables.service is in use. Starting, stopping or reloading it flushes every nftables table, and so erases "
        "this firewall too. Unless you need it, run 'systemctl disable nftables', and leave it alone until the next "
        "boot."
    )
    # A firewall that it has flushed must not wait for permission to come back.
    if record.state == request.state:
        return [risk]
    request.require_accepted("flushed_by_nftables_service", risk)
    return []


def require_nothing_held_back(now: loaders.BootFirewall) -> None:
    if now.held_back or now.files[loaders.MODULE_BLOCK] is not None:
        raise Refusal(
            "There are no iptables rules to migrate, and the firewall would stay disabled, also at boot. Roll back "
            "with state=original, load the rules that you want into iptables, save them, and migrate again."
        )


def losses_of_removal(rules: Rulesets, observed: Observed, request: Request) -> list[str]:
    """What goes with the firewall, once the user has accepted that."""
    files = {path: observed.meaning_of(path).tables for path in observed.boot.saved}
    sources = [observed.live.iptables, rules, {path: tables for path, tables in files.items() if tables}]
    tables = [table for source in sources for ruleset in source.values() for table in ruleset.values()]
    unread = " and ".join(path for path, found in files.items() if found is None)
    doubt = unread and f"The rules in {unread} could not be read, so assume the worst. "
    losses = []
    if unread or any(table.name != "nat" and _stops_packets(table) for table in tables):
        request.require_accepted(
            "open_firewall",
            f"{doubt}The firewall stops or alters packets; without it, every port is open to the network.",
        )
        losses.append("The host has no iptables firewall: every listening port is open to whoever can reach it.")
    if unread or any(table.name == "nat" for table in tables):
        request.require_accepted("lost_nat", f"{doubt}The firewall translates addresses or ports, and that would stop.")
        losses.append(LOST_NAT)
    return losses


def _stops_packets(table: dump.Table) -> bool:
    return "DROP" in table.policies.values() or any(parse(rule).target != "ACCEPT" for rule in _rules(table))


def _rules(table: dump.Table) -> list[str]:
    return [rule for rules in table.rules.values() for rule in rules]
