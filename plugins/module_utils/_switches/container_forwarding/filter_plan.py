"""no_bridge_filter: what would be lost without the firewall on the bridges, and what keeps it off."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Mapping

from ..._core import drop_in
from ..._core.errors import listed
from ..._core.plan import Plan
from ..._core.record import Record
from ..._system.containers.model import Network
from ..._system.netfilter import rulesets
from ..._system.netfilter.filters import Filters
from ..._system.netfilter.walk import Guest, Packet
from ..._system.network.socket_parser import family_of
from ..._system.systemd.units import RELOAD
from .bridges import DEVICES, SYSCTLS, SetFilter
from .observe import DROP_IN, Observed
from .options import NO_FILTER

GIVES_UP = (
    "Packets between containers on one bridge skip the host's firewall. No rule restricts them now, but a rule that is "
    f"added later would not apply to them, and none logs or counts them ({NO_FILTER})."
)
_VERSIONS = {"ip": "IPv4", "ip6": "IPv6"}
_LEAVE = f"Leave {NO_FILTER} out of features."


def families(observed: Observed) -> list[str]:
    """IPv6 keeps its filter unless a network has IPv6."""
    used = {family_of(subnet) for one in observed.networks.values() for subnet in one.subnets}
    return [family for family in SYSCTLS if family in {"ip", *used}]


def separating(observed: Observed) -> list[str]:
    """The networks with icc=false, now or from Docker's next start."""
    names = [name for name, one in observed.networks.items() if one.separates]
    return names or (["bridge"] if observed.daemon.setting("icc", True) is False else [])


def foreign_bridges(observed: Observed) -> list[str]:
    own = {one.bridge for one in observed.networks.values()}
    return [name for name, one in observed.bridges.items() if one.has_ports and name not in own]


def restrictions(observed: Observed) -> list[str]:
    return list(dict.fromkeys(_restrictions(observed, observed.filters or Filters(unread=["not read"]))))


def obstacles(observed: Observed) -> Iterator[str]:
    if names := separating(observed):
        yield (
            f"icc=false keeps the containers of the network {listed(names)} apart, which only the firewall on the "
            f"bridges can do. {_LEAVE}"
        )
    own = {one.bridge for one in observed.networks.values()}
    if others := foreign_bridges(observed):
        yield (
            f"The setting holds for all bridges of the host, and {listed(others)} is not Docker's. Its "
            f"packets may need the firewall, as those of Kubernetes and libvirt do. {_LEAVE}"
        )
    if insisting := [name for name, one in observed.bridges.items() if one.insists and name in own]:
        yield f"Someone has set nf_call_iptables on {listed(insisting)}, so that it is always filtered. {_LEAVE}"
    if rules := restrictions(observed):
        yield (
            f"These may stop or divert packets between containers, and would no longer see them: "
            f"{listed(rules, '; ', most=5)}. If one is meant for other packets, give it their interface. {_LEAVE}"
        )


def _restrictions(observed: Observed, filters: Filters) -> Iterator[str]:
    yield from (f"rules that cannot be read ({why})" for why in filters.unread)
    # Only the filter tells a rule which port of a bridge a packet came from, also one that leaves the bridge.
    yield from rulesets.having(filters.iptables, {"-m": "physdev"})
    for guest in _guests(observed.networks):
        between = Packet(family_of(guest.address or ""), "", "", sender=guest, receiver=guest)
        # The last is what an open connection sends first when the filter returns.
        kinds = [between, replace(between, is_reply=True)]
        packets = [replace(one, protocol=protocol) for one in kinds for protocol in ("tcp", "udp")]
        packets.append(replace(between, protocol="tcp", picked_up_as="new" if observed.picks_up else "invalid"))
        for hook in ("prerouting", "forward", "postrouting"):
            yield from (rule for one in packets for rule in filters.lost(replace(one, hook=hook), None))
        # Where an owner's NAT sends it to a neighbour, only the filter translates the answer back.
        yield from filters.only_nat().lost(replace(between, hook="prerouting", protocol="tcp", receiver=None), None)


def _guests(networks: Mapping[str, Network]) -> list[Guest]:
    """Each stands for any container of its network, also for one that starts later."""
    return [Guest(one.bridge, subnet) for one in networks.values() for subnet in one.subnets]


def set_live(result: Plan, observed: Observed, wanted: Mapping[str, bool]) -> None:
    """By family, whether it is to be filtered."""
    addresses = tuple(address for one in observed.running for its in one.addresses.values() for address in its)
    for family, is_on in wanted.items():
        if observed.filtering.get(family, is_on) != is_on:
            purpose = f"let {_VERSIONS[family]} packets on bridges {'pass' if is_on else 'skip'} the firewall"
            result.operations.append(SetFilter(purpose, family, str(int(not is_on)), str(int(is_on)), addresses))
    result.on_trial = len(result.operations)


def keep_off(result: Plan, observed: Observed, record: Record, off: list[str]) -> None:
    before = len(result.operations)
    if off:
        drop_in.put(result, record, DROP_IN, observed.drop_in, _text(off))
    else:
        drop_in.take_back(result, record, DROP_IN, observed.drop_in)
    if result.operations[before:] or (
        observed.daemon.unit.needs_reload and record.applied_at is None and DROP_IN in record.files
    ):
        result.operations.append(RELOAD)


def _text(off: list[str]) -> str:
    writes = "; ".join(f"echo 0 > {SYSCTLS[family]}" for family in off)
    return f"""{drop_in.HEADER}[Service]
# It runs first, so the daemon can turn the filter on again where it needs it. A bridge that is in use keeps its filter.
ExecStartPre=-/bin/sh -c 'modprobe -q br_netfilter; ls {DEVICES}/*/brif/* >/dev/null 2>&1 || {{ {writes}; }}'
"""
