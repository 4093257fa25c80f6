"""Copies chains for one kind of packet, with every test answered whose outcome is known for that kind."""

from __future__ import annotations

from collections import deque
from typing import Callable, Iterable, Iterator, Mapping, Optional, Sequence

from .extensions.targets import Accept, Count, Drop, Goto, Jump, Return
from .model import Chain, Match, Rule, Verdict

# Whether every packet of a kind meets a match, or none does. None where that depends on the packet.
Knowledge = Callable[[Match], Optional[bool]]


class Specialiser:
    def __init__(self, chains: Iterable[Chain]) -> None:
        self._chains = {chain.name: chain for chain in chains}
        self._originals = set(self._chains)
        # Copies that no packet comes back from.
        self._terminal: set[str] = set()

    def copy(
        self, base: Chain, suffix: str, knows: Knowledge, outcomes: Mapping[str, Verdict] | None = None
    ) -> Verdict:
        """Where to send such a packet in place of the built-in chain. It never comes back from there.

        With outcomes, the copy only asks what the chain would do: it logs and marks nothing, and where the chain
        gives a verdict, the copy gives the outcome for that verdict's fate.
        """
        name = f"{base.name}_{suffix}"
        rules = self._rules(base, suffix, knows, outcomes)
        if any(rule.verdict.is_final and not self._ends(rule.verdict) for rule in rules):
            self._chains[f"{name}_rules"] = Chain(f"{name}_rules", tuple(rules))
            rules = [Rule((), Jump(f"{name}_rules"), note=f"the rules of {base.name}")]
        policy = outcomes[base.policy] if outcomes else {"accept": Accept(), "drop": Drop()}[base.policy]
        return self.chain(name, [*rules, Rule((), policy, note=f"the policy of {base.name}")])

    def chain(self, name: str, rules: Sequence[Rule]) -> Verdict:
        """A verdict that runs these rules, of which the last must end every packet's way."""
        kept = list(rules[: 1 + next(index for index, rule in enumerate(rules) if self._is_last(rule))])
        while len(kept) > 1 and kept[-2].verdict == kept[-1].verdict and not kept[-2].has_memory:
            del kept[-2]
        if len(kept) == 1:
            return kept[0].verdict
        self._chains[name] = Chain(name, tuple(kept))
        self._terminal.add(name)
        return Goto(name)

    def reached(self, verdicts: Iterable[Verdict]) -> list[Chain]:
        """The copies that these verdicts lead to, directly or not."""
        found: dict[str, Chain] = {}
        waiting = deque(verdicts)
        while waiting:
            verdict = waiting.popleft()
            name = verdict.argument
            if verdict.calls and name not in found and name not in self._originals:
                found[name] = self._chains[name]
                waiting += [rule.verdict for rule in found[name].rules]
        return list(found.values())

    def met(self, base: Chain, knows: Knowledge) -> Iterator[Rule]:
        """The rules that such a packet may meet, each with the matches that are still open."""
        waiting, seen = deque([base]), set()
        while waiting:
            for rule in _narrowed(waiting.popleft().rules, knows):
                yield rule
                if rule.verdict.calls and rule.verdict.argument not in seen:
                    seen.add(rule.verdict.argument)
                    waiting.append(self._chains[rule.verdict.argument])

    def _rules(self, chain: Chain, suffix: str, knows: Knowledge, outcomes: Mapping[str, Verdict] | None) -> list[Rule]:
        rules = []
        for rule in _narrowed(chain.rules, knows):
            verdict = rule.verdict
            if verdict.calls:
                verdict = self._call(verdict, suffix, knows, outcomes)
            elif outcomes and not isinstance(verdict, Return):
                verdict = outcomes.get(verdict.fate, Count())
            # A match with memory sees the packet even in a rule that does nothing else.
            if not isinstance(verdict, Count) or (rule.has_memory and not outcomes):
                rules.append(rule._replace(verdict=verdict))
                if self._is_last(rules[-1]):
                    break
        return rules

    def _call(self, call: Verdict, suffix: str, knows: Knowledge, outcomes: Mapping[str, Verdict] | None) -> Verdict:
        """What stands in for a jump or a goto. A copy with nothing to decide is left out."""
        name = f"{call.argument}_{suffix}"
        if name not in self._chains:
            rules = self._rules(self._chains[call.argument], suffix, knows, outcomes)
            while rules and isinstance(rules[-1].verdict, Return) and not rules[-1].has_memory:
                rules.pop()
            self._chains[name] = Chain(name, tuple(rules))
        copied = self._chains[name].rules
        if not copied:
            return Return() if call.is_final else Count()
        return copied[0].verdict if self._is_last(copied[0]) else call._replace(argument=name)

    def _ends(self, verdict: Verdict) -> bool:
        return bool(verdict.fate) or (isinstance(verdict, Goto) and verdict.argument in self._terminal)

    def _is_last(self, rule: Rule) -> bool:
        return not rule.matches and self._ends(rule.verdict)


def _narrowed(rules: Iterable[Rule], knows: Knowledge) -> Iterator[Rule]:
    for rule in rules:
        still_open: list[Match] = []
        verdict = rule.verdict
        for match in rule.matches:
            known = knows(match)
            if known is None:
                still_open.append(match)
            elif not known:
                # The rule fails here, but any match with memory before this point has seen the packet.
                while still_open and not still_open[-1].has_memory:
                    still_open.pop()
                verdict = Count()
                break
        if still_open or not isinstance(verdict, Count):
            yield rule._replace(matches=tuple(still_open), verdict=verdict)
        if not still_open and verdict.is_final:
            return
