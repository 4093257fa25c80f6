"""iptables to nftables: parse, adapt, optimise, emit. All of the rules or none, with what the user should know."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Sequence

from .._core.errors import Refusal, listed
from .._system.netfilter.dump import Tables
from . import fragments, steps
from .emit import emit
from .extensions import limits, recent
from .extensions.recent import Recent
from .model import Chain, matches_by_name, rules_in, uses_tracking
from .optimise import optimise
from .parser import parse_family, too_deep
from .protocols import TCP
from .untracked import Exemption

_MOST_FAULTS_NAMED = 100
# The kernel's default for net.ipv4.ip_local_port_range.
_EPHEMERAL_PORTS = range(32768, 61000)


class Compiled(NamedTuple):
    script: str
    # By family, the digest of the outline that the loaded table has.
    digests: dict[str, str]
    # Plain sentences: what no longer behaves as it did, and what the user should know.
    gives_up: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # For each rate limit that nftables can only come close to, the rule and how it differs.
    approximations: tuple[str, ...] = ()
    # Of the nftables rules that stand for the user's.
    rule_count: int = 0


def compile_rules(families: Mapping[str, Tables], untracked_ports: Sequence[int] = ()) -> Compiled:
    ports = sorted(set(untracked_ports))
    faults: list[str] = []
    parsed = {family: parse_family(family, tables, faults) for family, tables in sorted(families.items()) if tables}
    parsed = {family: recent.link(chains, faults) for family, chains in parsed.items()}
    approximations = tuple(dict.fromkeys(_approximations(parsed, faults)))
    _require_translatable(faults + [fault for chains in parsed.values() for fault in too_deep(chains)])
    exempting = [family for family, chains in parsed.items() if ports and uses_tracking(chains)]
    adapted = {**parsed, **_exempted({family: parsed[family] for family in exempting}, ports)}
    final = {
        family: steps.with_verdict_chains(
            [one for chain in fragments.divert(family, chains) for one in steps.spell_out(optimise(chain))]
        )
        for family, chains in adapted.items()
    }
    _require_translatable([fault for chains in final.values() for fault in too_deep(chains)])
    given = [chain for chains in parsed.values() for chain in chains]
    emitted = {family: emit(family, chains) for family, chains in final.items()}
    return Compiled(
        "".join(script for script, dummy in emitted.values()),
        {family: outline.digest() for family, (dummy, outline) in emitted.items()},
        _given_up(ports) if exempting else (),
        (*_on_memory(given), *_on_ports(ports, bool(exempting))),
        approximations,
        sum(not rule.note for chains in final.values() for rule in rules_in(chains)),
    )


def _approximations(families: Mapping[str, list[Chain]], faults: list[str]) -> Iterator[str]:
    for family, chains in families.items():
        yield from limits.limit_differences(chains)
        yield from limits.hashlimit_differences(chains, faults)
        yield from recent.differences(chains, families.get("ip6" if family == "ip" else "ip", []))


def _require_translatable(faults: Sequence[str]) -> None:
    if faults:
        raise Refusal(
            f"Nothing was migrated, because these rules cannot be translated exactly: {_named(faults)}. "
            "Rewrite them with what the manual page on translation lists, or use state=iptables_nft, "
            "which moves rules to the nftables back end as they are."
        )


def _exempted(families: Mapping[str, list[Chain]], ports: Sequence[int]) -> dict[str, list[Chain]]:
    faults: list[str] = []
    result = {family: Exemption(family, its, ports, faults).chains() for family, its in families.items()}
    faults += [fault for chains in result.values() for fault in too_deep(chains)]
    if faults:
        raise Refusal(
            f"Nothing was migrated, because untracked_ports would change what these rules do: {_named(faults)}. "
            "Exclude those ports from the rules, or leave the ports out of untracked_ports."
        )
    return result


def _named(faults: Sequence[str]) -> str:
    return listed(list(dict.fromkeys(faults)), "; ", _MOST_FAULTS_NAMED)


def _given_up(ports: Sequence[int]) -> tuple[str, ...]:
    named = f"TCP port{'s' * (len(ports) > 1)} {_numbers(ports)}"
    return (
        f"The firewall no longer tracks the connections to {named}. A stray or out-of-window packet passes as "
        "established if its sender may connect, any packet from there but a SYN passes as a reply, and an ICMP error "
        "that quotes one passes as related. Only TCP's own checks discard them.",
        f"An open connection to {named} is cut if the rules would not let it in now, and one that this host opens "
        "from there works only with a peer that may connect to it.",
        f"Other nftables tables and the conntrack tool see no state for {named}, except on loopback.",
    )


def _on_ports(ports: Sequence[int], in_force: bool) -> Iterator[str]:
    ephemeral = [port for port in ports if port in _EPHEMERAL_PORTS]
    if ports and not in_force:
        yield "These rules do not use connection tracking, so untracked_ports changes nothing."
    elif ephemeral:
        yield (
            f"While nothing listens on {_numbers(ephemeral)}, the kernel may open outgoing connections from there, and "
            "those would be mistaken for the server's connections. Add them to net.ipv4.ip_local_reserved_ports."
        )


def _on_memory(chains: Sequence[Chain]) -> Iterator[str]:
    throttles = dict.fromkeys(
        str(rule.origins[0])
        for rule in rules_in(chains)
        if rule.protocol in (None, TCP) and not rule.verdict.only_watches
        if any(match.limits_rate for match in rule.matches)
    )
    if throttles:
        yield (
            "These rules limit the rate of TCP packets. If a benchmark's traffic matches one, it measures the limit: "
            f"{listed(list(throttles), '; ')}."
        )
    if names := matches_by_name(chains, Recent):
        yield (
            f"These lists of -m recent start empty whenever the rules are loaded: {listed(list(map(repr, names)))}. "
            "Bans end, whoever has knocked must knock again, and nothing reads /proc/net/xt_recent any more."
        )


def _numbers(ports: Sequence[int]) -> str:
    return listed([str(port) for port in ports])
