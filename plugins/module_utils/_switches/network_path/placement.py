"""Which CPUs work for which queue. Pure."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from ..._system.network.devices import Place


class Hand(NamedTuple):
    """The CPUs of one queue."""

    interrupt: int
    sending: list[int]
    # Empty where the interrupt's CPU does it all.
    receiving: list[int]


def hands(cpus: Mapping[int, Place], queues: int) -> list[Hand]:
    """As ENA's guide advises, received packets stay on their NUMA node and off the siblings of an interrupt's CPU."""
    cores: dict[Place, list[int]] = {}
    for cpu in sorted(cpus):
        cores.setdefault(cpus[cpu], []).append(cpu)
    turns = {core: sum(other.node == core.node and other < core for other in cores) for core in cores}
    # The nodes take turns, and no core gets a second interrupt before each has one.
    heads = sorted(sorted(cpus, key=lambda cpu: (cores[cpus[cpu]].index(cpu), turns[cpus[cpu]], cpu))[:queues])
    sending, helping = ({head: [head] for head in heads} for dummy in range(2))
    for core, threads in cores.items():
        own, near = [one for one in threads if one in heads], [one for one in heads if cpus[one].node == core.node]
        head = min(own or near or heads, key=lambda one: len(sending[one]))
        sending[head] += [one for one in threads if one not in own]
        if near and not own:
            helping[head] += threads
    return [Hand(head, sending[head], helping[head] if helping[head][1:] else []) for head in heads]
