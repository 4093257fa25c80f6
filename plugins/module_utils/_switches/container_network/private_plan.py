"""Keeps a port closed to the network that was closed while its container had a bridge, whatever the firewall does."""

from __future__ import annotations

from typing import Any, Dict, List, Mapping

from ..._core.plan import Plan
from ..._core.record import Record
from ..._system.containers.exposure import HiddenPort, bindings_in, hidden_ports
from ..._system.containers.model import PRIVATE
from ..._system.netfilter import walk
from ..._system.network import guard_plan
from .observe import Observed

# By container, each as HiddenPort.closings has them.
Closings = Dict[str, List[List[Any]]]
_FAMILIES = {"ip": "ipv4", "ip6": "ipv6"}
# Answers must still reach a program that happens to call out from such a port. For TCP that needs no tracking.
_OPENING = {"tcp": "tcp flags & (syn | ack) == syn", "udp": "ct state new"}


def hidden(observed: Observed, name: str, found: Mapping[str, Mapping[str, Any]]) -> list[HiddenPort]:
    """Of one that runs."""
    container = (observed.containers or {})[name]
    labelled = container.origin.published if container.origin else None
    bindings = container.bindings or (bindings_in(found[name]) if name in found else labelled or [])
    return hidden_ports(name, bindings, observed.inside[name].listeners, observed.host.has_ipv6)


def closings(observed: Observed, record: Record, found: Mapping[str, Mapping[str, Any]]) -> Closings:
    """A port that a service opens only after its move is not among them: its owner may mean it to be public."""
    result: Closings = dict(record.things(PRIVATE))
    for name in observed.inside if observed.guard.has_nft else ():
        if name not in found and not (observed.containers or {})[name].is_overridden:
            continue
        ports = hidden(observed, name, found)
        now = [one for port in ports for one in port.closings]
        if not observed.is_on_host(name) or (name not in found and name not in result):
            result[name] = now
    return {name: its for name, its in result.items() if its}


def wandering(observed: Observed, kept: Closings, found: Mapping[str, Mapping[str, Any]]) -> Closings:
    """The ports that have taken the place of closed ones, as where a program draws a new one at each start."""
    result: Closings = {}
    for name in (name for name in kept if name in observed.inside and observed.filters):
        listening = {(one.protocol, one.port) for one in observed.inside[name].listeners}
        given_up = {protocol for dummy, protocol, port, dummy in kept[name] if (protocol, port) not in listening}
        result[name] = [
            closing
            for port in hidden(observed, name, found)
            if port.packets[0].protocol in given_up and not port.is_among(kept[name]) and _may_pass(observed, port)
            for closing in port.closings
        ]
    return result


def _may_pass(observed: Observed, port: HiddenPort) -> bool:
    return observed.filters is None or walk.side_by_side(map(observed.filters.arrival, port.packets)).may_pass


def put(result: Plan, observed: Observed, record: Record, closed: Closings) -> None:
    ports: dict[tuple[str, str, tuple[str, ...]], set[int]] = {}
    for family, protocol, port, addresses in (one for its in closed.values() for one in its):
        ports.setdefault((family, protocol, tuple(addresses)), set()).add(port)
    rules = [
        f"meta nfproto {_FAMILIES[family]} {protocol} dport {{ {', '.join(map(str, sorted(numbers)))} }} "
        + (f"{family} daddr != {{ {', '.join(addresses)} }} " if addresses else "")
        + f"{_OPENING.get(protocol, 'ct state new')} drop"
        for (family, protocol, addresses), numbers in sorted(ports.items())
    ]
    if rules:
        purpose = "keep the containers' private ports closed to the network"
        guard_plan.put(result, observed.guard, record, "input priority -10", rules, purpose)
    else:
        guard_plan.take_back(result, observed.guard, record)


def take_back(result: Plan, observed: Observed, record: Record) -> None:
    """Call this last. Until the undo is done, a container may still be put back on the host's network."""
    if result.pending or result.unmet or result.keeps_record:
        return
    guard_plan.take_back(result, observed.guard, record)
