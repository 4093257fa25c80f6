"""iptables to nftables: parse, adapt, optimise, emit. All of the rules, or none."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Sequence

from .._core.errors import Refusal, listed
from .._system.netfilter.dump import Tables
from . import caveats, fragments, steps, untracked
from .chain_parser import parse_family, too_deep
from .emit import emit
from .extensions import hashlimit, recent, state_matches
from .extensions.targets import Jump
from .model import Chain, Rule, uses_tracking
from .optimise import optimise

_MOST_FAULTS_NAMED = 100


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
        family: _spelled_out(
            [one for chain in fragments.divert(family, chains) for one in steps.spell_out(optimise(chain))]
        )
        for family, chains in adapted.items()
    }
    _require_translatable([fault for chains in final.values() for fault in too_deep(chains)])
    emitted = {family: emit(family, chains) for family, chains in final.items()}
    return Compiled(
        "".join(script for script, _ in emitted.values()),
        {family: outline.digest() for family, (_, outline) in emitted.items()},
        caveats.given_up(ports) if exempting else (),
        (
            *caveats.on_limits(parsed.values()),
            *caveats.on_lists(parsed.values()),
            *caveats.on_ports(ports, bool(exempting)),
        ),
        approximations,
        sum(not rule.note for chains in final.values() for chain in chains for rule in chain.rules),
    )


def _approximations(families: Mapping[str, list[Chain]], faults: list[str]) -> Iterator[str]:
    for family, chains in families.items():
        yield from state_matches.limit_differences(chains)
        yield from hashlimit.check(chains, faults)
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
    result = {family: untracked.exempt(family, chains, ports, faults) for family, chains in families.items()}
    faults += [fault for chains in result.values() for fault in too_deep(chains)]
    if faults:
        raise Refusal(
            f"Nothing was migrated, because untracked_ports would change what these rules do: {_named(faults)}. "
            "Exclude those ports from the rules, or leave the ports out of untracked_ports."
        )
    return result


def _spelled_out(chains: Sequence[Chain]) -> list[Chain]:
    """With a jump to a chain of its own for each verdict that needs one."""
    verdicts = dict.fromkeys(rule.verdict for chain in chains for rule in chain.rules)
    helpers = {verdict: helper for verdict in verdicts if (helper := verdict.as_chain())}
    if not helpers:
        return list(chains)

    def spelled(rule: Rule) -> Rule:
        return rule._replace(verdict=Jump(helpers[rule.verdict].name)) if rule.verdict in helpers else rule

    return [*(chain._replace(rules=tuple(map(spelled, chain.rules))) for chain in chains), *helpers.values()]


def _named(faults: Sequence[str]) -> str:
    return listed(list(dict.fromkeys(faults)), "; ", _MOST_FAULTS_NAMED)
