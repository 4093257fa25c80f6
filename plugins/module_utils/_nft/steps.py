"""Gives each match or verdict that takes several rules a chain for them.

The rule enters that chain at the place of the match, and what is left of the rule follows from there. So a packet meets
each match once, in iptables' order.
"""

from __future__ import annotations

from typing import Iterator, Sequence

from .extensions.ip_matches import Protocol
from .extensions.targets import Goto, Jump, Return
from .model import Chain, Rule, Verdict, rewritten, rules_in


def spell_out(chain: Chain) -> Iterator[Chain]:
    """The chain, and those that it now leads to."""
    current, rules = chain, []
    helpers: list[Chain] = []
    for number, rule in enumerate(chain.rules, 1):
        name = f"{chain.name}_at{number}"
        if not any(match.needs_steps for match in rule.matches):
            rules.append(rule)
        elif rule.verdict.is_final and not rule.verdict.fate:
            # A return or a goto must leave this chain, and from behind a jump it would not. So nothing comes back
            # here: the later rules move to a chain that a miss goes on to.
            onward = Goto(f"{chain.name}_after{number}")
            rules += [_entering(rule, name, onward, helpers), _of(rule, Rule((), onward))]
            yield current._replace(rules=tuple(rules))
            current, rules = Chain(onward.argument, ()), []
        else:
            rules.append(_entering(rule, name, Return(), helpers))
    yield current._replace(rules=tuple(rules))
    yield from helpers


def _entering(rule: Rule, name: str, miss: Verdict, helpers: list[Chain]) -> Rule:
    """The rule up to its first match with steps. Adds to the helpers the chains for the rest."""
    place = next((place for place, match in enumerate(rule.matches) if match.needs_steps), None)
    if place is None:
        return rule
    before = rule._replace(matches=rule.matches[:place], verdict=(Goto if miss.calls else Jump)(name))
    # nft takes ports for NAT only in a rule that tests the protocol.
    protocol = [Protocol.exactly(rule.protocol)] if rule.protocol and rule.verdict.ports else []
    rest = _of(rule, Rule((*protocol, *rule.matches[place + 1 :]), rule.verdict))
    hit = rest.verdict
    if rest.matches or not hit.is_final:
        hit = Goto(f"{name}_met")
        last = [_of(rule, Rule((), miss))] * miss.calls
        helpers.append(Chain(hit.argument, (_entering(rest, f"{name}_next", miss, helpers), *last)))
    helpers.append(Chain(name, tuple(_of(rule, step) for step in rule.matches[place].steps(before, hit, miss))))
    return before


def _of(rule: Rule, step: Rule) -> Rule:
    """Labelled as a part of the rule. Once is enough for the comments."""
    ends = tuple(origin._replace(comments=()) for origin in (rule.origins[0], rule.origins[-1]))
    return step._replace(protocol=rule.protocol, origins=ends)


def with_verdict_chains(chains: Sequence[Chain]) -> list[Chain]:
    """With a jump to a chain of its own for each verdict that needs one."""
    verdicts = dict.fromkeys(rule.verdict for rule in rules_in(chains))
    helpers = {verdict: helper for verdict in verdicts if (helper := verdict.as_chain())}
    if not helpers:
        return list(chains)

    def spelled(rule: Rule) -> Rule:
        return rule._replace(verdict=Jump(helpers[rule.verdict].name)) if rule.verdict in helpers else rule

    return [*rewritten(chains, spelled), *helpers.values()]
