"""The operations that replace live rules. Each knows what it expects, so that nobody's change is overwritten."""

from __future__ import annotations

from dataclasses import dataclass

from ...._core.plan import LiveChange
from ...._system.netfilter import rulesets
from ...._system.netfilter.dump import Table
from ...._system.netfilter.rule_parser import parse


@dataclass(frozen=True)
class TableSwap(LiveChange):
    """One table of one iptables back end. None stands for a table that does nothing."""

    command: str
    name: str
    before: Table | None
    after: Table | None
    # A manager's command has run just before, and has added or removed its rules.
    follows_manager: bool = False

    def expects(self, live: Table | None) -> bool:
        return not self.additions(live) if self.follows_manager else rulesets.same(live, self.before)

    def additions(self, live: Table | None) -> dict[str, list[str]]:
        """By chain, the live rules that are from neither side of the swap."""
        added, sides = {}, [side.rules for side in (self.before, self.after) if side]
        for chain, rules in live.rules.items() if live else ():
            known = {rulesets.key(rule) for side in sides for rule in side.get(chain, [])}
            if theirs := [rule for rule in rules if rulesets.key(rule) not in known]:
                added[chain] = theirs
        return added

    def reverted(self, live: Table | None) -> Table | None:
        """The table as it was before, with what others have added since."""
        if live is None:
            return self.before
        before, after = self.before or live.emptied(), self.after or Table(self.name)
        closed = [chain for chain, policy in live.policies.items() if policy == "DROP" != after.policies.get(chain)]
        table = Table(self.name, {**before.policies, **dict.fromkeys(closed, "DROP")}, dict(before.rules))
        for chain, rules in self.additions(live).items():
            # In an emptied chain, -I and -A look alike. In front, a catch-all could lock everyone out, or let them in.
            known = [place for place, rule in enumerate(live.rules[chain]) if rule not in rules]
            leading = live.rules[chain][: known[0]] if known else []
            first = {n for n, rule in enumerate(rules) if rule in leading or _is_ban(rule, live)}
            # A source's exception from a ban stays before that ban.
            first |= {n for n in range(max(first, default=0)) if parse(rules[n]).has("-s", negated=False)}
            behind = [rule for n, rule in enumerate(rules) if n not in first]
            table.rules[chain] = [rules[n] for n in sorted(first)] + before.rules.get(chain, []) + behind
            table.policies.setdefault(chain, "-" if live.policies[chain] == "-" else "ACCEPT")
        while needed := _undeclared_targets(table, live):
            table.policies.update(dict.fromkeys(needed, "-"))
            table.rules.update({chain: live.rules[chain] for chain in needed if chain in live.rules})
        return None if table.is_idle else table


@dataclass(frozen=True)
class Translation:
    """Our own nftables tables."""

    # By family; empty for no tables.
    digests: dict[str, str]
    script: str = ""


@dataclass(frozen=True)
class TranslationSwap(LiveChange):
    before: Translation
    after: Translation


def _is_ban(rule: str, live: Table) -> bool:
    """Whether it blocks named sources and does nothing else, by itself or in a chain of its own."""
    target = parse(rule).target
    if live.policies.get(target) == "-":
        return all(parse(one) == parse("-j RETURN") or _blocks_a_source(one) for one in live.rules.get(target, []))
    return _blocks_a_source(rule)


def _blocks_a_source(rule: str) -> bool:
    return parse(rule).has("-s", negated=False) and parse(rule).target in ("DROP", "REJECT")


def _undeclared_targets(table: Table, live: Table) -> list[str]:
    targets = dict.fromkeys(parse(rule).target for dummy, rule in table.entries())
    return [chain for chain in targets if chain not in table.policies and live.policies.get(chain) == "-"]
