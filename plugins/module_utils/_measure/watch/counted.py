"""Each kind of work's share of CPU time, where there are only counts of packets to go by. Pure.

The low end is what the work takes on a fast CPU with warm caches. The high end is its part of the kernel's time, if the
kernel did nothing but handle packets.
"""

from __future__ import annotations

from typing import NamedTuple

from ..._core import costs
from ..._core.costs import Range
from .rules import Work

# In nanoseconds. For a packet that a namespace sends or receives: all of its way, with its share of the system calls.
_STACK = 1500
# For one that passes the host's firewall, without its rules; and for one in a container, which tracks it too.
_TRACKED, _TRACKED_INSIDE = 150, 100
# For one that crosses a bridge, and for the firewall there.
_BRIDGED, _FILTERED = 400, 500
_FASTEST, _SLOWEST = 0.7, 1.3
# Time that the packets do not explain by more than this factor is taken to be other work, such as for files.
_COLDEST = 4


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


def nanosecond(traffic: Traffic, busy_cpus: float, kernel_cpus: float) -> Range:
    """The percent of the host's CPU time that it takes to do, once a second, what nominally takes a nanosecond."""
    explained = _STACK * traffic.in_namespaces + sum(_nominal(traffic).values())
    pace = 1e9 * kernel_cpus / max(explained, 1)
    return Range(_FASTEST * min(pace, 1), _SLOWEST * min(pace, _COLDEST)).times(100 / 1e9 / busy_cpus)


def shares(traffic: Traffic, busy_cpus: float, kernel_cpus: float) -> dict[str, Range]:
    unit, most = nanosecond(traffic, busy_cpus, kernel_cpus), 100 * kernel_cpus / busy_cpus
    return {kind: Range(*(min(end, most) for end in unit.times(time))) for kind, time in _nominal(traffic).items()}


def _nominal(traffic: Traffic) -> dict[str, float]:
    inside = max(traffic.in_namespaces - traffic.in_host, 0) if traffic.bridged else 0
    filtered = _FILTERED * traffic.is_filtering_bridges
    return {
        costs.RULES: traffic.rules.local + traffic.routed_rules,
        # Of the bridges' filter, a packet for the host meets only the first hook.
        costs.TRACKING: _TRACKED * traffic.in_host + _TRACKED_INSIDE * inside + filtered / 2 * traffic.to_the_host,
        costs.BRIDGE_FILTER: filtered * traffic.bridged + traffic.rules.forwarded - traffic.routed_rules,
        costs.BRIDGING: _BRIDGED * traffic.on_bridges,
    }
