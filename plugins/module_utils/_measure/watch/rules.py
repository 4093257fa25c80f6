"""What iptables' counters say of the time that its rules take. Pure."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping

from ..._core.costs import Reached
from ..._core.errors import Refusal
from ..._system.netfilter import counter_parser, dump, lengths
from ..._system.netfilter.dump import Backend
from ..._system.netfilter.iptables_parser import chains_behind

# By back end, to hold one packet against one rule.
NANOSECONDS = {"legacy": 6.0, "nft": 12.0}
_AT_HOOKS = {
    "PREROUTING": ["received"], "INPUT": ["delivered"], "FORWARD": ["forwarded"],
    "OUTPUT": ["sent"], "POSTROUTING": ["sent", "forwarded"],
}  # fmt: skip


@dataclass
class Work:
    reached: Reached = field(default_factory=dict)
    # Nominal nanoseconds a second, for the host's own packets and for those that it forwards.
    local: float = 0
    forwarded: float = 0
    # The same for one more packet a second on loopback.
    on_loopback: float = 0


def between(
    before: Mapping[Backend, str],
    after: Mapping[Backend, str],
    packets: Mapping[tuple[str, str], int],
    seconds: float,
    has_guests: bool,
) -> Work:
    """From listings with counters. Only a host with containers needs each rule to be read, which takes time."""
    work = Work()
    for backend, listing in after.items():
        tables, each = _tables(listing) if has_guests else {}, NANOSECONDS[backend.kind]
        forwarding = {
            (table.name, chain)
            for table in tables.values()
            for chain in chains_behind(table, "FORWARD") - chains_behind(table, "INPUT")
        }
        at_hooks = {
            hook: sum(packets.get((backend.family, way), 0) for way in ways)
            for hook, ways in _AT_HOOKS.items()
            if backend.kind == "nft"
        }
        then, now = map(counter_parser.parse, (before.get(backend, listing), listing))
        for (name, chain), reached in counter_parser.reached(then, now, at_hooks).items():
            work.reached[backend.command, name, chain] = [count / seconds for count in reached]
            if (name, chain) in forwarding:
                work.forwarded += each * sum(reached) / seconds
            else:
                work.local += each * sum(reached) / seconds
        work.on_loopback += each * sum(map(lengths.on_loopback, tables.values())) if backend.family == "ip" else 0
    return work


def _tables(listing: str) -> dump.Tables:
    """The firewall's own fact says why they cannot be read."""
    try:
        return dump.parse(listing, "iptables-save")
    except Refusal:
        return {}
