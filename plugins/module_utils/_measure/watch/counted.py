"""Each kind of work's share of CPU time, where there are only counts of packets to go by. Pure.

A rule takes a time that depends on the CPU alone. The rest of a packet's way takes several times as long in a virtual
machine or with cold caches, so each kind of work gets its part of the kernel's time that the rules leave.
"""

from __future__ import annotations

from typing import NamedTuple

from ..._core import costs
from ..._core.costs import Range
from .rules import Work

# In nanoseconds. For a packet that a namespace sends or receives: all of its way, with its share of the system calls.
_STACK = 1500
# For one that passes the host's firewall, without its rules; and for one in a container, which tracks it too.
_TRACKED, _TRACKED_INSIDE = 240, 160
# For one that crosses a bridge, and for the firewall there.
_BRIDGED, _FILTERED = 320, 400
# These three are factors on those times. For rules, on the fastest CPU and on the slowest.
_RULES_PACE = Range(0.55, 2.2)
# One kind of work may be slowed less than the others, or more.
_UNEVEN = Range(0.7, 1.3)
# Time that the packets do not explain by more than this factor is taken to be other work, such as for files.
_COLDEST = Range(3, 6)


class Traffic(NamedTuple):
    """Each is a number a second."""

    in_host: float
    in_namespaces: float
    # On bridges: from one port to another, and from a port to the host or back.
    bridged: float
    to_the_host: float
    from_the_host: float
    rules: Work
    is_filtering_bridges: bool

    @property
    def on_bridges(self) -> float:
        return self.bridged + self.to_the_host + self.from_the_host

    @property
    def routed_rules(self) -> float:
        """The time of the forwarding rules, but for the packets that a bridge has handed to them."""
        bridged = costs.part_of([self.bridged], [self.on_bridges]) if self.is_filtering_bridges else 0
        return self.rules.forwarded * (1 - bridged)


class Prices(NamedTuple):
    """The percent of the host's CPU time that it takes to do, once a second, what nominally takes a nanosecond."""

    of_rules: Range
    of_the_rest: Range


def prices(traffic: Traffic, busy_cpus: float, kernel_cpus: float) -> Prices:
    kernel, rules = 1e9 * kernel_cpus, traffic.rules.local + traffic.rules.forwarded
    rest = _STACK * traffic.in_namespaces + sum(_nominal(traffic).values()) + 1
    pace = kernel / (rules + rest)
    of_rules = Range(_RULES_PACE.low * min(pace, 1), min(pace, _RULES_PACE.high))
    low, high = (max(kernel - rules * end, 0) / rest for end in reversed(of_rules))
    of_the_rest = Range(min(low, _COLDEST.low), min(high, _COLDEST.high)).times(*_UNEVEN)
    return Prices(*(one.times(100 / 1e9 / busy_cpus) for one in (of_rules, of_the_rest)))


def shares(traffic: Traffic, busy_cpus: float, kernel_cpus: float) -> dict[str, Range]:
    price, most = prices(traffic, busy_cpus, kernel_cpus), 100 * kernel_cpus / busy_cpus
    times, rules = _nominal(traffic), traffic.rules
    in_rules = {
        costs.RULES: rules.local + traffic.routed_rules,
        costs.BRIDGE_FILTER: rules.forwarded - traffic.routed_rules,
    }
    parts = {
        kind: zip(price.of_rules.times(in_rules.get(kind, 0)), price.of_the_rest.times(times.get(kind, 0)))
        for kind in (*in_rules, *times)
    }
    return {kind: Range(*(min(sum(end), most) for end in ends)) for kind, ends in parts.items()}


def _nominal(traffic: Traffic) -> dict[str, float]:
    """Without the rules."""
    inside = max(traffic.in_namespaces - traffic.in_host, 0) if traffic.bridged else 0
    filtered = _FILTERED * traffic.is_filtering_bridges
    return {
        # Of the bridges' filter, a packet for the host meets only the first hook.
        costs.TRACKING: _TRACKED * traffic.in_host + _TRACKED_INSIDE * inside + filtered / 2 * traffic.to_the_host,
        costs.BRIDGE_FILTER: filtered * traffic.bridged,
        costs.BRIDGING: _BRIDGED * traffic.on_bridges,
    }
