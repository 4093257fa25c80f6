"""The states nftables and iptables_nft, which carry the rules over."""

from __future__ import annotations

import re
from typing import Iterator

from ..._core.drop_in import HEADER
from ..._core.errors import Refusal, listed
from ..._core.plan import Plan, Request, Run
from ..._core.record import Record
from ..._nft.compiler import Compiled, compile_rules
from ..._system.netfilter import dump, iptables_parser, rule_parser, rulesets
from ..._system.netfilter.dump import BACKENDS, Backend
from ..._system.netfilter.filters import Filters
from ..._system.netfilter.rulesets import Rulesets
from ..._system.netfilter.walk import Packet
from . import found, guards
from .boot import alternatives, loaders, persistence, saved_checks
from .boot.loaders import RULESET
from .boot.saved import checksum
from .live import edits, running
from .live.running import NO_TRANSLATION
from .live.swaps import Translation
from .observe import TRANSLATIONS, Observed

_LEGACY_IPV6 = "ip6tables-legacy"
_AH_DIFFERENCE = "An IPv6 packet with an IPsec authentication header (AH) matches no rule for TCP, UDP or ICMPv6."
_WATCHING = ("", "LOG", "NFLOG", "TCPMSS")


def translate(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Plan:
    edits.require_none(observed, observed.live.iptables, rules, request, record)
    families = _by_family(rules)
    compiled = compile_rules(families, guards.untracked_ports(request))
    guards.require_replaceable_loaders(observed.boot)
    migrates = RULESET not in record.files or (record.state != request.state and record.applied_at is not None)
    if migrates:
        saved_checks.require_all_carried_over(observed, families, request)
    if not families:
        _require_nothing_held_back(observed.boot)
        return Plan(warnings=["There are no iptables rules, so there is nothing to migrate."])
    guards.require_nft_installed(observed)
    of_service = _require_nftables_usable(observed, rules, request, record)
    ruleset = HEADER + compiled.script
    # A firewall that has been in force must not wait for permission to come back.
    was_in_force = checksum(ruleset) in record.things(TRANSLATIONS)
    if not was_in_force:
        _require_same_fate_with_ah(rules, observed)
    if migrates and not was_in_force:
        saved_checks.require_all_saved(observed, families, request, record)
        _require_no_callers(observed, request)
    if compiled.approximations and not (record.state == "nftables" and was_in_force):
        request.require_accepted("approximate_rate_limits", " ".join(compiled.approximations))
    # Between a confirmation and its last operation, the file lags behind what is live.
    underway = record.state == request.state and record.applied_at is None and was_in_force
    loaded = observed.live.ours == compiled.digests and (underway or observed.boot.files[RULESET] == ruleset)
    translation = None if loaded else Translation(compiled.digests, compiled.script)
    groundwork = running.groundwork_for(observed, record, not loaded)
    result = running.change(observed, observed.live.iptables, {}, translation, groundwork)
    result.forgets_connections = bool(guards.untracked_ports(request))
    result.found[TRANSLATIONS] = {checksum(ruleset): compiled.digests}
    resaved = dict(saved_checks.not_in_force(observed, rules, record, translated=True))
    handover = persistence.handover_script(observed.boot, families, not resaved)
    persistence.use_translation(result, observed.boot, record, ruleset, handover)
    alternatives.take_back(result, observed.alternatives, record)
    result.gives_up += _given_up(rules, compiled)
    result.returns["details"] = [f"In nftables, {compiled.rule_count} rules stand for them."]
    result.warnings += [*of_service, *compiled.warnings, *_one_family_only(observed, families)]
    result.warnings += [] if guards.untracked_ports(request) else running.unseen_connections(result, rules, record)
    saved_checks.report_untranslated(result, observed, record, resaved)
    return result


def change_backend(observed: Observed, request: Request, record: Record, rules: Rulesets) -> Plan:
    live = observed.live.iptables
    families = _by_family(rules)
    wanted = rulesets.on_nft(rules)
    if record.state != request.state:
        _require_same_fate_with_ah(rules, observed)
    replaced = {command: tables for command, tables in live.items() if tables != wanted.get(command)}
    edits.require_none(observed, replaced, rules, request, record, edits.native_namesakes(observed, wanted))
    groundwork = running.groundwork_for(observed, record, any(command not in live for command in wanted))
    result = running.change(observed, live, wanted, NO_TRANSLATION, groundwork)
    pointing = Plan(found=result.found)
    alternatives.choose_nft(pointing, observed.alternatives)
    if pointing.operations:
        checks = [check for path, text in observed.boot.saved.items() for check in _saved_rules_checks(path, text)]
        result.operations += [*checks, *pointing.operations]
    persistence.use_old_loaders(result, observed, wanted, request, record)
    if result.operations:
        result.warnings += _require_nftables_usable(observed, rules, request, record)
        saved_checks.report_differing(result, observed, wanted, request, record)
    result.gives_up += [_AH_DIFFERENCE] if _sees_past_ah(rules) else []
    result.found[found.MOVED] = dict.fromkeys(set(wanted).difference(rules), True)
    result.warnings += [
        "Long lists get slower on the nft back end, where each rule costs more than in legacy iptables. "
        "state=nftables folds them into sets.",
        *_one_family_only(observed, families),
        *_throttles(rules),
        *running.unseen_connections(result, rules, record),
    ]
    return result


def _saved_rules_checks(path: str, text: str) -> list[Run]:
    """A table at a time: iptables 1.8.4 can crash when it tests several (Debian bug 960003)."""
    backend = Backend(loaders.FAMILY_OF[path], "nft")
    purpose = f"check that {backend.command} can load {path}"
    return [Run(purpose, backend.argv("restore", "--test"), table) for table in dump.sections(text)]


def _require_no_callers(observed: Observed, request: Request) -> None:
    if observed.callers:
        request.require_accepted(
            "later_rules",
            f"These run iptables to change rules: {listed(observed.callers)}. After the translation, an ACCEPT that "
            "they add opens nothing, and they can remove no rule. Under state=iptables_nft, they go on working.",
        )


def _by_family(rulesets: Rulesets) -> dict[str, dump.Tables]:
    families = {BACKENDS[command].family: tables for command, tables in rulesets.items()}
    if len(families) != len(rulesets):
        raise Refusal(
            f"Rules are live in both back ends ({', '.join(sorted(rulesets))}), and packets pass through both. "
            "Add the rules of one to the other. Then set the policies of the first to ACCEPT, and only after that "
            "flush it: a flush under a DROP policy locks you out."
        )
    return families


def _require_nftables_usable(observed: Observed, rules: Rulesets, request: Request, record: Record) -> list[str]:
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


def _require_nothing_held_back(now: loaders.BootFirewall) -> None:
    if now.held_back or now.files[loaders.MODULE_BLOCK] is not None:
        raise Refusal(
            "There are no iptables rules to migrate, and the firewall would stay disabled, also at boot. Roll back "
            "with state=original, load the rules that you want into iptables, save them, and migrate again."
        )


def _one_family_only(observed: Observed, families: Rulesets) -> list[str]:
    filtered = [family for family, tables in families.items() if "filter" in tables]
    if len(filtered) != 1 or not observed.has_ipv6:
        return []
    return [f"iptables leaves {'IPv6' if filtered == ['ip'] else 'IPv4'} unfiltered on this host, before and after."]


def _throttles(rules: Rulesets) -> list[str]:
    limits = rulesets.having(rules, {"-m": "hashlimit|connlimit"})
    return [f"This rule limits each client, and would throttle a benchmark: {rule}" for rule in list(limits)[:5]]


def _given_up(rules: Rulesets, compiled: Compiled) -> list[str]:
    differences = [*_unusual_packets(rules), *compiled.approximations, *compiled.gives_up]
    return [
        "iptables no longer shows or changes the rules, nor counts hits. An ACCEPT that you add with it opens nothing.",
        *(differences or ["The same packets pass."]),
    ]


def _unusual_packets(rules: Rulesets) -> Iterator[str]:
    if any(rulesets.having(rules, {"-m": "tcp|udp|multiport"})):
        yield "A packet that ends inside its TCP or UDP header goes on to the next rule. No program ever receives it."
    families = ({command: tables} for command, tables in rules.items())
    if any(any(rulesets.having(one, {"-m": "tcp"})) and not rulesets.need_tracking(one) for one in families):
        yield "A TCP fragment at offset 1 goes on to the next rule. iptables drops it."
    if _sees_past_ah(rules):
        yield f"{_AH_DIFFERENCE} This host does not use AH, so no program here receives it."


def _sees_past_ah(rules: Rulesets) -> bool:
    """Legacy ip6tables looks past an authentication header for the protocol. nftables stops at it, in both forms."""
    return any(rulesets.having({_LEGACY_IPV6: rules.get(_LEGACY_IPV6, {})}, {"-p": ".+"}))


def _require_same_fate_with_ah(rules: Rulesets, observed: Observed) -> None:
    """A host without AH discards such a packet if it is its own, so then only those that it routes matter."""
    way_out = "Keep legacy iptables, and leave netfilter out for this host."
    if observed.uses_ah and _sees_past_ah(rules):
        raise Refusal(
            f"This host uses AH over IPv6, and its rules would no longer see the ports. {_AH_DIFFERENCE} {way_out}"
        )
    forwards = observed.forwarding.on_now("ip6") or observed.forwarding.on_at_boot("ip6")
    evaded = list(_evaded(rules, ("PREROUTING", "FORWARD", "POSTROUTING") if forwards else ("FORWARD",)))
    if evaded and Filters({_LEGACY_IPV6: rules[_LEGACY_IPV6]}).fate(Packet("ip6", "forward", "ah")).may_pass:
        raise Refusal(
            f"Outside legacy iptables, a sender could get routed packets past these rules: {listed(evaded, '; ')}. "
            f"{_AH_DIFFERENCE} Let FORWARD accept only by protocol, and drop the rest. Otherwise: {way_out}"
        )


def _evaded(rules: Rulesets, hooks: tuple[str, ...]) -> Iterator[str]:
    """The rules that hold a packet back by its protocol."""
    for table in (table for table in rules.get(_LEGACY_IPV6, {}).values() if table.name != "nat"):
        for chain in sorted(iptables_parser.chains_behind(table, *hooks)):
            yield from (f"-t {table.name} -A {chain} {one}" for one in table.rules.get(chain, []) if _holds_back(one))


def _holds_back(text: str) -> bool:
    rule = rule_parser.parse(text)
    harmless = {False: (*_WATCHING, "ACCEPT"), True: (*_WATCHING, "DROP", "REJECT")}
    return any(one.name == "-p" and rule.target not in harmless[one.negated] for one in rule.matches)
