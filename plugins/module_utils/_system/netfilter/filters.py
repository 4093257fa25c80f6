"""Every packet filter of the host, whoever manages it. Only what is loaded is asked, since asking loads modules."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core.errors import HotpathError
from ..._core.host import Host
from . import dump, iptables_parser, nft_parser, reader, walk
from .walk import Fate, Packet

_INNER_INTERFACE = re.compile(r"lo|docker\d+|docker_gwbridge|br-[0-9a-f]{12}|veth\w+")
# Sets of addresses can hold millions, and would tell us nothing.
_TELLING_TYPES = ("inet_service", "inet_proto", "ifname", "ct_state")


@dataclass(frozen=True)
class Filters:
    # By command, such as ip6tables-nft.
    iptables: dict[str, dump.Tables] = field(default_factory=dict)
    native: list[nft_parser.Listing] = field(default_factory=list)
    # Those that lead to other hosts.
    interfaces: list[str] = field(default_factory=list)
    # Why there may be more rules than these.
    unread: list[str] = field(default_factory=list)

    def fate(self, packet: Packet, native_only: bool = False) -> Fate:
        packets = [replace(packet, interface=name) for name in self.interfaces] or [packet]
        return walk.side_by_side(self._fate(one, native_only) for one in packets)

    def forward_restrictions(self, with_ipv6: bool) -> list[str]:
        filters = {
            command: tables["filter"]
            for command, tables in self.iptables.items()
            if "filter" in tables and (with_ipv6 or not command.startswith(dump.COMMANDS["ip6"]))
        }
        return [f"{name} {rule}" for name, one in filters.items() for rule in iptables_parser.forward_restrictions(one)]

    def _fate(self, packet: Packet, native_only: bool) -> Fate:
        fates = [fate for listing in self.native for fate in nft_parser.fates_in(listing, packet)]
        for command, tables in {} if native_only else self.iptables.items():
            if command.startswith(dump.COMMANDS[packet.family]):
                fates += [iptables_parser.fate_in(one, packet, command) for one in tables.values() if one.name != "nat"]
        return walk.in_series([*fates, *(Fate(True, f"rules that cannot be read ({why})") for why in self.unread)])


def observe(host: Host) -> Filters:
    found = Filters(interfaces=_interfaces(host))
    has_nftables = reader.nftables_may_be_loaded(host)
    for backend in reader.loaded_backends(host):
        try:
            found.iptables[backend.command] = reader.read_iptables(host, backend)
        except HotpathError as error:
            found.unread.append(str(error))
    try:
        tables = [item["table"] for item in _list(host, "tables") if "table" in item] if has_nftables else []
        found.native.extend(_native(host, one["family"], one["name"], found) for one in tables)
    except HotpathError as error:
        found.unread.append(str(error))
    return found


def _native(host: Host, family: str, name: str, found: Filters) -> nft_parser.Listing:
    """Without the chains that iptables shows, since nft does not show their matches."""
    shown = found.iptables.get(f"{dump.COMMANDS.get(family)}-nft", {}).get(name, dump.Table(name)).policies
    if shown and all(chain in shown for chain in _chains(host, family, name)):
        return []
    listing = _list(host, "table", family, name, terse=True)
    listing = [item for item in listing if item.get("chain", {}).get("name") not in shown]
    for kind, one in [(kind, item[kind]) for item in listing for kind in ("set", "map") if kind in item]:
        if one.get("type") in _TELLING_TYPES:
            whole = next(item[kind] for item in _list(host, kind, family, name, one["name"]) if kind in item)
            one["elem"] = whole.get("elem", [])
    return listing


def _chains(host: Host, family: str, table: str) -> list[str]:
    chains = [item["chain"] for item in _list(host, "chains", family) if "chain" in item]
    return [chain["name"] for chain in chains if chain["table"] == table]


def _list(host: Host, *words: str, terse: bool = False) -> list[dict[str, Any]]:
    return reader.ask_nft(host, *["--terse"] * terse, "list", *words)


def _interfaces(host: Host) -> list[str]:
    names = [line.split()[0] for line in (host.read("/proc/net/route") or "").splitlines()[1:]]
    names += [line.split()[-1] for line in (host.read("/proc/net/if_inet6") or "").splitlines()]
    return sorted({name for name in names if not _INNER_INTERFACE.fullmatch(name)})
