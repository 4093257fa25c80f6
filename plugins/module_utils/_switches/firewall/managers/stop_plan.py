"""Plans how ufw, firewalld, nftables.service and fail2ban go off."""

from __future__ import annotations

import re
from dataclasses import asdict, replace
from typing import Sequence

from ...._core.errors import Refusal, listed
from ...._core.plan import Findings, Operation, Plan, Request, Run, SetFile
from ...._core.record import Record
from ...._system.systemd.units import RELOAD
from .. import guards, owners
from ..live import ipsets
from ..live.swaps import TableSwap
from ..observe import Observed
from ..owners import FAIL2BAN, FIREWALLD, MANAGERS, NFTABLES, UFW
from . import bans, installed
from .installed import DISABLED, LEARNT, NOT_AT_BOOT, STOPPED, Manager, ManagerSwap

_ENABLED = re.compile(r"(?m)^([ \t]*(?:export[ \t]+)?ENABLED=)[\"']?\w*[\"']?")
LOST_NAT = "Address and port translation (NAT) stops."
_LOST_BANS = "fail2ban stops: its bans are removed, and it bans nobody until it is started again."
_SPARING_BANS = " (stop fail2ban first and start it afterwards, or its bans become permanent too)"
# Starts in quick succession would run into systemd's limit. A socket does not start while its service runs.
_START = 'systemctl reset-failed "$@"; [ $# = 1 ] || systemctl stop "$1"; unit=$1; shift; '
_START += 'for one; do systemctl start "$one"; done; systemctl restart "$unit"'


def going(observed: Observed, request: Request, record: Record) -> list[Manager]:
    """Those that `disabled` switches off, or has."""
    known = installed.journalled(record)
    used = [one for one in observed.managers.values() if one.in_use or one.name in known]
    return [one for one in used if one.name != NFTABLES or request.accepts("native_firewall")]


def without_bans(observed: Observed, names: Sequence[str]) -> Observed:
    if FAIL2BAN not in names:
        return observed
    return replace(observed, live=replace(observed.live, iptables=bans.left_out(observed.live.iptables)))


def require_no_orphans(observed: Observed, chosen: Sequence[Manager], record: Record) -> None:
    """Nothing would take away, or bring back, the live rules of one that does not run."""
    _require_own_fail2ban(observed, record)
    has_bans = bans.left_out(observed.live.iptables) != observed.live.iptables
    for one in chosen:
        has_rules = one.tables or (one.name == FAIL2BAN and has_bans)
        if has_rules and not one.running and one.name not in record.things(STOPPED):
            raise Refusal(
                f"{one.name} is enabled and is not running, yet rules are live that may be its own. Check that its "
                f"files hold the rules that you need, run 'systemctl start {MANAGERS[one.name]}', and run this again."
            )


def _require_own_fail2ban(observed: Observed, record: Record) -> None:
    """Only the one that fail2ban.service runs can be stopped, and started again."""
    one = observed.managers.get(FAIL2BAN)
    is_ours = (one and one.in_use) or FAIL2BAN in installed.journalled(record)
    if not is_ours and not record.exists and FAIL2BAN in owners.of_chains(observed.live.iptables):
        raise Refusal(
            "This firewall is managed by fail2ban, but not through fail2ban.service: it may run in a container. Leave "
            "netfilter out for this host. Or, if you can do without its bans, stop it where it runs, keep it from "
            "starting again, and run this again. It removes its chains when it stops; if it was killed, start it first."
        )


def require_stoppable(observed: Observed, chosen: Sequence[Manager], record: Record) -> None:
    names = [one.name for one in chosen]
    # Otherwise, the way back from this change could not be told from the way back from the earlier one.
    if record.state not in (None, "original") and (new := sorted(set(names) - set(installed.journalled(record)))):
        raise Refusal(
            f"netfilter is already switched to {record.state}, and that change left {', '.join(new)} alone. Roll back "
            "with state=original first, and then run this again."
        )
    for one in chosen:
        if one.has_direct_rules:
            raise Refusal(
                "firewalld has permanent direct rules, which could not be distinguished from other iptables rules "
                "and would be restored twice. Replace them with rich rules or policies, or leave netfilter out for "
                "this host."
            )
        if one.dependants:
            raise Refusal(
                f"Stopping {one.name} would also stop {listed(one.dependants)}. Take it out of their Requires=, "
                "BindsTo= and PartOf= lines, or leave netfilter out for this host."
            )
    if {FIREWALLD, NFTABLES} & set(names):
        guards.require_nft_installed(observed)
    theirs = owners.of_native_tables(table.name for table in observed.live.native or []) - set(names)
    if theirs and any(one.name == NFTABLES and one.running for one in chosen):
        raise Refusal(
            f"Stopping nftables.service erases every table, also those of {', '.join(sorted(theirs))}. "
            "Take native_firewall out of accept for this host."
        )


def losses(observed: Observed, chosen: Sequence[Manager], request: Request) -> list[str]:
    """What goes with them, once the user has accepted that."""
    lost, natives = [], {str(table): table for table in observed.live.native or []}
    for one in chosen:
        if one.name == FAIL2BAN:
            request.require_accepted("lost_bans", _LOST_BANS)
            lost.append(_LOST_BANS)
            continue
        tables = f", and the nftables tables {listed(list(one.tables))} are deleted" if one.tables else ""
        opened = f"{one.name} is switched off{tables}: every listening port is open to whoever can reach it."
        request.require_accepted("open_firewall", opened)
        lost.append(opened)
        if any(natives[name].translates for name in one.tables):
            request.require_accepted("lost_nat", f"{one.name} translates addresses or ports, and that would stop.")
            lost.append(LOST_NAT)
        banning = next((other for other in chosen if other.name == FAIL2BAN and other.running), None)
        if unsaved := [line for line in one.unsaved if not (banning and bans.is_ban(line, banning.banned))]:
            request.require_accepted(
                "unsaved_rules",
                f"firewalld would come back with its permanent configuration, which differs: {listed(unsaved, '; ')}. "
                "If the live rules are right, run 'firewall-cmd --runtime-to-permanent'"
                f"{_SPARING_BANS * bool(banning)}. If the permanent ones are, run 'firewall-cmd --reload'.",
            )
    return lost


def switch_off(plan: Plan, observed: Observed, chosen: Sequence[Manager], record: Record) -> None:
    """Puts the stops around the plan's live operations, which must be all that it has so far."""
    known = record.things(STOPPED)
    # A daemon that is set not to clean up leaves its table behind.
    daemons = set(known) - {NFTABLES}
    live = [one for one in chosen if one.running or one.triggers or (one.name in daemons and one.tables)]
    sets = ipsets.script_of(observed.ipsets.saved)
    stops = {
        one.name: replace(swap_of(one, one.tables, starts=False), ipsets=sets, learns=one.name not in known)
        for one in live
    }
    # It flushes every table, so it waits until there are none of iptables'.
    last = [stops.pop(NFTABLES)] if NFTABLES in stops else []
    plan.operations = [*stops.values(), *(lenient(plan.operations) if stops else plan.operations), *last]
    plan.on_trial = len(plan.operations)
    enabled = [one for one in chosen if one.at_boot]
    for one in enabled:
        if one.settings:
            path, text = one.settings
            plan.operations.append(SetFile(path, text, enabling(text, "no")))
        else:
            plan.operations += [Run(f"disable {one.name}", ("rm", "-f", *one.links)), RELOAD]
    findings: Findings = {
        STOPPED: {one.name: {"tables": one.tables, "triggers": one.triggers} for one in live},
        LEARNT: {one.name: asdict(one.learnt) for one in chosen if one.learnt},
        NOT_AT_BOOT: {one.name: True for one in enabled if not one.unit_enabled},
        DISABLED: {one.name: one.settings[1] if one.settings else one.links for one in enabled},
    }
    plan.found.update({kind: things for kind, things in findings.items() if things})
    if any(one.in_use and one not in chosen for one in observed.managers.values()):
        plan.warnings.append(
            "nftables.service stays on, and loads its rules at each boot. To switch it off too, add native_firewall "
            "to accept (hotpath_accept in the playbooks)."
        )


def swap_of(one: Manager, tables: dict[str, str], starts: bool) -> ManagerSwap:
    units = (MANAGERS[one.name], *one.triggers)
    start: tuple[str, ...] = ("sh", "-c", _START, "sh", *units)
    stop: tuple[str, ...] = ("systemctl", "stop", *units)
    if one.name == UFW:
        # What `ufw enable` and `ufw disable` run, without their change of the next boot.
        start, stop = (*one.command[:1], "start"), (*one.command[:1], "force-stop")
    ready = {FIREWALLD: ("firewall-cmd", "--state"), FAIL2BAN: ("fail2ban-client", "ping")}.get(one.name, ())
    check = {FAIL2BAN: ("fail2ban-client", "--test"), NFTABLES: ("nft", "--check", "-f", *one.command[-1:])}
    purpose, was_running = f"{'start' if starts else 'stop'} {one.name}", one.running or bool(one.triggers)
    return ManagerSwap(purpose, one.name, starts, was_running, start, stop, ready, check.get(one.name, ()), tables)


def lenient(operations: Sequence[Operation]) -> list[Operation]:
    return [replace(one, follows_manager=True) if isinstance(one, TableSwap) else one for one in operations]


def enabling(text: str, value: str) -> str:
    """ufw's settings, with ENABLED set."""
    return _ENABLED.sub(rf"\g<1>{value}", text) if _ENABLED.search(text) else f"{text}\nENABLED={value}\n"
