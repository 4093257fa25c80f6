"""Where a host's CPU time went while it was watched, and what a change would take away from that. All plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Dict, List, NamedTuple, Sequence, Tuple

from .plan import Request

# The kinds of work that a switch can remove.
RULES = "firewall rules"
TRACKING = "connection tracking and NAT"
BRIDGE_FILTER = "the firewall on bridges"
BRIDGING = "bridging and forwarding"
AUDITING = "audit hooks"
CALL_FILTER = "system call filters"
THUNKS = "mitigation code"
PACKET_COPIES = "copies for packet sockets"
# Work that a change adds, and so a negative saving.
LOOPBACK_RULES = "firewall rules on loopback"
# These are whole programs, with all that the kernel does for them.
PROGRAMS = PROXY, AUDIT_DAEMON = "the port proxy", "the audit daemon"
# By command, table and chain, how many packets a second reach each rule.
Reached = Dict[Tuple[str, str, str], List[float]]


class Range(NamedTuple):
    """In percent of the CPU time that the host used."""

    low: float = 0
    high: float = 0

    def times(self, low: float, high: float | None = None) -> Range:
        return Range(self.low * low, self.high * (low if high is None else high))


@dataclass(frozen=True)
class Service:
    """A unit, a container or a stray program that listens, and that did a good part of the work."""

    # One of "unit", "container" and "program".
    kind: str
    name: str
    percent: float
    # The TCP ports on which other hosts can reach it.
    ports: list[int] = field(default_factory=list)
    is_filtered: bool = False
    project: str | None = None


@dataclass(frozen=True)
class Watch:
    kernel_percent: float
    # Whether the costs come from samples, and not from counts of packets.
    is_sampled: bool = False
    # One that is missing cannot be known.
    costs: dict[str, Range] = field(default_factory=dict)
    services: list[Service] = field(default_factory=list)
    # The percent that each program took, by its name.
    programs: dict[str, float] = field(default_factory=dict)
    # A second: those that pass the host's own firewall, and by the start of its ID those of each bridged container.
    packets: float = 0
    container_packets: dict[str, float] = field(default_factory=dict)
    reached: Reached = field(default_factory=dict)
    # By iptables' back end, what it takes if one more packet a second meets one more rule.
    rule_price: dict[str, Range] = field(default_factory=dict)
    # What the rules take for one more packet a second on loopback.
    loopback_price: Range = field(default_factory=Range)
    # Of the rules' cost, the part that is for packets to and from containers.
    forwarded_rules_part: float = 0

    def named(self, kind: str) -> list[Service]:
        return [one for one in self.services if one.kind == kind]

    def cost(self, name: str) -> Range:
        return self.costs.get(name, Range())

    def program(self, *names: str) -> Range:
        percent = sum(self.programs.get(name, 0) for name in names)
        return Range(percent, percent)


@dataclass(frozen=True)
class Prospect:
    """What one request would save."""

    request: Request
    # By kind of work. Two changes that remove the same work save it once.
    parts: dict[str, Range] = field(default_factory=dict)
    # Whether the saving may lie anywhere below the parts' high end, or anywhere above their low end.
    has_floor: bool = True
    has_ceiling: bool = True
    # Where it lacks one of those, what it would typically be. That only decides whether it is worth measuring.
    typical: float = 0
    # Why it lacks one.
    doubt: str = ""


def part_of(some: Sequence[float], whole: Sequence[float]) -> float:
    return min(sum(some) / sum(whole), 1) if sum(whole) > 0 else 0
