"""Matches on the state of a packet's connection."""

from __future__ import annotations

from typing import ClassVar

from ..._system.netfilter.rule_parser import Option
from ..declarations import Declarations
from ..model import Alternatives, Match, Packets, Reading, Rule
from ..protocols import STATES, TRACKED_STATES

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
