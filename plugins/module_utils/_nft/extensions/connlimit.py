"""The match on how many connections a peer has open. Both sides count them with the same code in the kernel."""

from __future__ import annotations

from typing import ClassVar, Iterator, Sequence

from ..._system.netfilter.rule_parser import Option
from ..declarations import Declarations
from ..model import Alternatives, Match, Reading, Rule
from ..protocols import ADDRESS_BITS, ALL_BITS
from . import values
from .live_sets import Field, LiveSet, Touch
from .values import the_one, values_of

_BOUNDS = ("--connlimit-above", "--connlimit-upto")
_ENDS = ("--connlimit-saddr", "--connlimit-daddr")
# iptables sets no limit to the peers. The table of connections fills long before this.
_MOST_PEERS = 2**24


class Connlimit(Match, has_memory=True):
    """Negated, it asks for more than the limit."""

    options: ClassVar = {"connlimit": {**dict.fromkeys((*_BOUNDS, "--connlimit-mask"), 1), **dict.fromkeys(_ENDS, 0)}}
    of_connection, limits_rate = "count", True

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        given, bound = values_of(options, negatable=_BOUNDS), the_one(options, _BOUNDS)
        if all(end in given for end in _ENDS):
            raise ValueError(options)
        mask = values.netmask(given.get("--connlimit-mask", str(ADDRESS_BITS[reading.family])), reading.family)
        # Where the first packet that the rule sees is not a connection's first, iptables counts 1 and nftables may 0.
        limit = values.number(bound.values[0], ALL_BITS, least=1)
        field = Field("daddr" if "--connlimit-daddr" in given else "saddr", mask)
        yield [(cls(bound.name.endswith("above") != bound.negated, ((0, limit),), settings=field),)]

    def text(self, rule: Rule, table: Declarations) -> str:
        name, key = Touch(LiveSet("connlimit", self.owner, size=_MOST_PEERS), (self.settings,)).words(table)
        return f"add @{name} {{ {key} ct count {'over ' * self.negated}{self.intervals[0][1]} }}"
