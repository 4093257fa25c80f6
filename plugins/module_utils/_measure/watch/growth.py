"""What happened between two readings. Pure.

Processes, namespaces and devices come and go, with counts of their whole life. So each is compared with itself.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core import cpu_time
from ..._system.netfilter.dump import Backend


class Process(NamedTuple):
    # Its unit or container.
    owner: str
    name: str
    # Of CPU time: its own, and those of its children that have ended.
    ticks: int
    of_children: int


class Network(NamedTuple):
    """A namespace."""

    owner: str
    # By family and way, as in ip_packets.
    packets: dict[tuple[str, str], int]
    # Received and sent.
    devices: dict[str, tuple[int, int]]

    def since(self, before: Network | None) -> Network:
        packets = Counter(self.packets) - Counter(before.packets if before else {})
        earlier = {name: before.devices.get(name, (0, 0)) if before else (0, 0) for name in self.devices}
        devices = {
            name: (max(received - earlier[name][0], 0), max(sent - earlier[name][1], 0))
            for name, (received, sent) in self.devices.items()
        }
        return Network(self.owner, dict(packets), devices)

    @property
    def handled(self) -> int:
        return sum(count for (dummy, way), count in self.packets.items() if way in ("received", "sent"))

    @property
    def exchanged(self) -> int:
        return sum(sum(both) for name, both in self.devices.items() if name != "lo")


@dataclass
class Reading:
    cpu: cpu_time.Reading
    own: Network
    # By ID and start.
    processes: dict[tuple[int, int], Process] = field(default_factory=dict)
    networks: dict[int, Network] = field(default_factory=dict)
    # By bridge.
    ports: dict[str, list[str]] = field(default_factory=dict)
    # By control group with a CPU quota: its periods, and those in which it was throttled.
    quotas: dict[str, tuple[int, int]] = field(default_factory=dict)
    # Tracked connections, for want of room in the table.
    forgotten: int = 0
    # With their counters.
    rules: dict[Backend, str] = field(default_factory=dict)


def ticks(before: Reading, after: Reading) -> tuple[Counter[str], Counter[str]]:
    """By owner, and by the name of the program."""
    owners: Counter[str] = Counter()
    programs: Counter[str] = Counter()
    ended: Counter[str] = Counter()
    for key, now in after.processes.items():
        then = before.processes.get(key, now._replace(ticks=0, of_children=0))
        owners[now.owner] += now.ticks - then.ticks
        programs[now.name] += now.ticks - then.ticks
        ended[now.owner] += now.of_children - then.of_children
    # A parent is credited with all of a child's life when that ends.
    for gone in (one for key, one in before.processes.items() if key not in after.processes):
        ended[gone.owner] -= gone.ticks + gone.of_children
    return owners + (+ended), programs


def networks(before: Reading, after: Reading) -> list[Network]:
    return [one.since(before.networks.get(namespace)) for namespace, one in after.networks.items()]


def on_bridges(own: Network, ports: dict[str, list[str]]) -> tuple[int, int, int]:
    """The packets that went from one port to another, from a port to the host, and from the host to a port."""
    from_ports = sum(own.devices[port][0] for names in ports.values() for port in names if port in own.devices)
    up, down = (sum(own.devices[bridge][side] for bridge in ports) for side in (0, 1))
    return max(from_ports - up, 0), up, down


def throttled(before: Reading, after: Reading, least_periods: int) -> dict[str, float]:
    """By control group, the percent of its periods."""
    grown = {
        group: [now - then for now, then in zip(counts, before.quotas.get(group, (0, 0)))]
        for group, counts in after.quotas.items()
    }
    return {group: 100 * stopped / periods for group, (periods, stopped) in grown.items() if periods >= least_periods}
