"""Matches on what earlier packets left behind: a connection's state, or a limit's bucket."""

from __future__ import annotations

from typing import ClassVar, Iterator, Sequence

from ..._system.netfilter.rule_parser import Option
from ..declarations import Declarations
from ..model import Alternatives, Chain, Match, Packets, Reading, Rule
from ..protocols import STATES, TRACKED_STATES
from . import values
from .values import values_of

_NAT_STATES = ("snat", "dnat")


class State(Match, has_memory=False):
    options: ClassVar = {"conntrack": {"--ctstate": 1}, "state": {"--state": 1}}
    of_connection = "state"

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        named, negated = set(option.values[0].lower().split(",")), option.negated
        chosen = tuple(state for state in STATES if (state in named) != negated)
        nat = NatStatus(negated, names=tuple(kind for kind in _NAT_STATES if kind in named))
        if not named <= {*STATES, *_NAT_STATES} or not (chosen or (nat.names and not negated)):
            raise ValueError(named)
        if not nat.names:
            return [(cls(names=chosen),)]
        # nftables can ask about NAT only where there is a connection.
        certain = tuple(state for state in chosen if not negated or state not in TRACKED_STATES)
        depending = tuple(state for state in TRACKED_STATES if state not in named)
        alternatives: Alternatives = [(cls(names=certain),), (cls(names=depending), nat)]
        return [matches for matches in alternatives if matches[0].names]

    def holds_for(self, packets: Packets) -> bool | None:
        return packets.state in self.names if packets.state else None

    def text(self, rule: Rule, table: Declarations) -> str:
        return f"ct state {','.join(self.names)}"


class NatStatus(Match, has_memory=False):
    """SNAT and DNAT are not states, but facts about a connection that hold beside its state."""

    of_connection = "state"

    def holds_for(self, packets: Packets) -> bool | None:
        return False if packets.state else None

    def text(self, rule: Rule, table: Declarations) -> str:
        return f"ct status & ({'|'.join(self.names)}) {'==' if self.negated else '!='} 0"


class Limit(Match, has_memory=True):
    options: ClassVar = {"limit": {"--limit": 1, "--limit-burst": 1}}
    limits_rate = True

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        given = values_of(options)
        count, period = values.rate(given.get("--limit", "3/hour"))
        burst = values.number(given.get("--limit-burst", "5"), 10_000, least=1)
        names = (f"rate {count}/{period} burst {burst} packets",)
        yield [(cls(names=names, settings=values.beyond_ticks(count, period, burst)),)]

    def text(self, rule: Rule, table: Declarations) -> str:
        if table.uses[self] == 1:
            return f"limit {self.names[0]}"
        bucket = table.name(self, "bucket", lambda name: [f"limit {name} {{ {self.names[0]}; }}"])
        return f'limit name "{bucket}"'


def limit_differences(chains: Sequence[Chain]) -> Iterator[str]:
    for rule in (rule for chain in chains for rule in chain.rules):
        yield from (f"{rule.origins[0]}: {one.settings}" for one in rule.matches if type(one) is Limit and one.settings)
