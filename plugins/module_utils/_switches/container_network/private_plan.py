"""Keeps a port closed to the network that was closed while its container had a bridge, whatever the firewall does."""

from __future__ import annotations

from typing import Any, Dict, Iterable, List, Mapping

from ..._core.plan import Plan
from ..._core.record import Record
from ..._system.containers.exposure import HiddenPort, bindings_in, hidden_ports
from ..._system.containers.model import PRIVATE, RECREATED, UNDER_WAY
from ..._system.netfilter import walk
from ..._system.network import guard_plan
from ..._system.network.socket_parser import Listener
from .observe import Observed, is_steady

# By container, each as HiddenPort.closings has them.
Closings = Dict[str, List[List[Any]]]
# Many images declare port 80 and never use it, and the host may need that later.
_YOUNG_SECONDS, _FIRST_HIGH_PORT = 300, 1024
_FAMILIES = {"ip": "ipv4", "ip6": "ipv6"}
# Answers must still reach a program that happens to call out from such a port. For TCP that needs no tracking.
_OPENING = {"tcp": "tcp flags & (syn | ack) == syn", "udp": "ct state new"}


def hidden(observed: Observed, name: str, found: Mapping[str, Mapping[str, Any]]) -> list[HiddenPort]:
    """Of one that runs."""
    container = (observed.containers or {})[name]
    labelled = container.origin.published if container.origin else None
    bindings = container.bindings or (bindings_in(found[name]) if name in found else labelled or [])
    return hidden_ports(name, bindings, observed.inside[name].listeners, observed.host.has_ipv6)


def closings(observed: Observed, record: Record, found: Mapping[str, Mapping[str, Any]]) -> tuple[Closings, Closings]:
    """Those for the journal, and those with the ports that a program draws anew at each start."""
    lasting: Closings = dict(record.things(PRIVATE))
    drawn: Closings = {}
    for name in (name for name in observed.inside if observed.guard.has_nft and _is_ours(observed, record, name)):
        ports, is_bridged = hidden(observed, name, found), not observed.is_on_host(name)
        steady = [port for port in ports if is_steady(port.packets[0].destination_port or 0)]
        drawn[name] = _closings(
            port for port in ports if port not in steady and (is_bridged or _may_pass(observed, port))
        )
        published = {(one.protocol, one.port) for one in (observed.containers or {})[name].bindings}
        earlier = [one for one in lasting.get(name, []) if (one[1], one[2]) not in published]
        lasting[name] = _joined(earlier, _closings([*steady, *(_awaited(observed, name) if is_bridged else [])]))
    return lasting, {name: _joined(its, drawn.get(name, [])) for name, its in lasting.items()}


def _is_ours(observed: Observed, record: Record, name: str) -> bool:
    """Whether we know which of its ports are meant to be public. Its owner may have deployed it with further ones."""
    container = (observed.containers or {})[name]
    is_our_copy = record.things(RECREATED).get(name) in (container.id, UNDER_WAY) or bool(container.unit)
    return not observed.is_on_host(name) or container.is_overridden or (is_our_copy and name in record.things(PRIVATE))


def _awaited(observed: Observed, name: str) -> list[HiddenPort]:
    """Those that a young container declares, since it may open them only after its move. Not those that others use."""
    if observed.inside[name].age_seconds > _YOUNG_SECONDS:
        return []
    containers = observed.containers or {}
    taken = {one.name for one in observed.host.listeners} | {
        its.name for one in containers.values() for its in one.bindings
    }
    declared = [one.partition("/") for one in containers[name].declared_ports if one not in taken]
    listeners = [
        Listener("tcp", "::", int(port)) for port, dummy, protocol in declared if protocol == "tcp" and port.isdigit()
    ]
    return hidden_ports(name, [], [one for one in listeners if one.port >= _FIRST_HIGH_PORT], observed.host.has_ipv6)


def _closings(ports: Iterable[HiddenPort]) -> list[list[Any]]:
    return [one for port in ports for one in port.closings]


def _joined(first: list[list[Any]], second: list[list[Any]]) -> list[list[Any]]:
    return list({repr(one): one for one in (*first, *second)}.values())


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
