"""Copying part of one mark into the other needs an operation on two variables, which nftables long lacked.

So such a copy becomes a chain that goes bit by bit.
"""

from __future__ import annotations

from typing import Sequence

from .model import ALL_BITS, TRACKED_STATES, Chain, Match, Rule, Verdict, exactly

# The source and the destination.
_COPIES = {"save_mark": ("mark", "connmark"), "restore_mark": ("connmark", "mark")}


def spell_out(chains: Sequence[Chain]) -> list[Chain]:
    helpers: dict[str, Chain] = {}

    def spelled(rule: Rule) -> Rule:
        copy = rule.verdict
        if copy.kind not in _COPIES or copy.mask == ALL_BITS:
            return rule
        name = f"{copy.kind}_{copy.value:x}_into_{copy.mask:x}"
        if name not in helpers:
            helpers[name] = Chain(name, _bit_by_bit(copy))
        return rule._replace(verdict=Verdict("jump", name))

    return [*[chain._replace(rules=tuple(map(spelled, chain.rules))) for chain in chains], *helpers.values()]


def _bit_by_bit(copy: Verdict) -> tuple[Rule, ...]:
    source, destination = _COPIES[copy.kind]
    # Without a connection, CONNMARK leaves the packet's mark alone.
    clear = Rule((Match("state", names=TRACKED_STATES),), Verdict(destination, mask=copy.mask), note="clear the bits")
    bits = (1 << place for place in range(32) if copy.value >> place & 1)
    flips = (
        Rule((exactly(source, bit, mask=bit),), Verdict(destination, value=bit), note="copy a bit") for bit in bits
    )
    return (clear, *flips)
