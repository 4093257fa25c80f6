"""Every packet filter of the host, whoever manages it. Only what is loaded is asked, since asking loads modules."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace
from typing import Collection, Iterator, Mapping

from ..._core.errors import HotpathError
from ..._core.host import Host
from . import dump, engines, iptables_parser, nft_parser, reader, rulesets, walk
from .outline import GUARD
from .walk import Fate, Packet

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

    def fate(self, packet: Packet) -> Fate:
        return walk.side_by_side(map(self._fate, self._on_each_interface(packet)))

    def arrival(self, packet: Packet) -> Fate:
        """Of one that comes from outside, on all of its way to a socket."""
        return walk.side_by_side(
            walk.in_series(self._fate(replace(one, hook=hook)) for hook in ("prerouting", "input"))
            for one in self._on_each_interface(packet)
        )

    def on_loopback(self, protocol: str, port: int) -> Fate:
        """Of a connection that a program on the host opens to 127.0.0.1."""
        packets = (Packet("ip", hook, protocol, port, interface="lo") for hook in ("output", "input"))
        return walk.in_series(map(self._fate, packets))

    def only_nat(self) -> Filters:
        iptables = {command: {"nat": tables["nat"]} for command, tables in self.iptables.items() if "nat" in tables}
        native = [[item for item in one if item.get("chain", {}).get("type", "nat") == "nat"] for one in self.native]
        return replace(self, iptables=iptables, native=[*native])

    def lost(self, before: Packet, after: Packet | None, marks: bool = False) -> list[str]:
        """The owner's rules that may stop, divert or else mark the first packet, and not the second."""
        found = []
        for one in self._on_each_interface(before):
            met = self._met(one, marks)
            staying = self._met(replace(after, interface=one.interface), marks) if after and met else {}
            found += [text for lead, text in met if (lead, text) not in staying]
        return found

    def forwarding_chains(self) -> set[str]:
        """Those of iptables that only forwarded packets get to."""
        tables, behind = rulesets.tables_in(self.iptables), iptables_parser.chains_behind
        return {chain for table in tables for chain in behind(table, "FORWARD") - behind(table, "INPUT")} - {"FORWARD"}

    def split(self, tables: Collection[str]) -> tuple[Filters, Filters]:
        """iptables with these native tables; and the rest, with whatever could not be read."""
        named = [one for one in self.native if nft_parser.name_of(one) in tables]
        rest = [one for one in self.native if nft_parser.name_of(one) not in tables]
        return replace(self, native=named, unread=[]), replace(self, iptables={}, native=rest)

    def _on_each_interface(self, packet: Packet) -> list[Packet]:
        guest = packet.sender or packet.receiver
        outer = [one for one in self.interfaces if not guest or one != guest.bridge]
        return [replace(packet, interface=one) for one in outer] or [packet]

    def _fate(self, packet: Packet) -> Fate:
        unread = (Fate(True, f"rules that cannot be read ({why})") for why in self.unread)
        return walk.in_series([*map(walk.follow, self._ways(packet)), *unread])

    def _met(self, packet: Packet, marks: bool) -> walk.Met:
        return {rule: None for way in self._ways(packet) for rule in walk.met(way, marks)}

    def _ways(self, packet: Packet) -> Iterator[walk.Way]:
        for listing in self.native:
            # They hold nothing of the owner's. Whoever asks about a port that we close knows that from the journal.
            name = nft_parser.name_of(listing).partition(" ")[2]
            if name not in engines.TABLES and not name.startswith(GUARD):
                yield from nft_parser.ways_in(listing, packet)
        # All of iptables' PREROUTING comes before a packet gets the container's address.
        for command, tables in {} if packet.awaits_dnat else self.iptables.items():
            for table in tables.values() if command.startswith(dump.COMMANDS[packet.family]) else ():
                if table.name != "nat" or packet.meets_nat:
                    yield iptables_parser.way_in(table, packet, command)


def observe(host: Host, iptables: Mapping[str, dump.Tables] | None = None) -> Filters:
    """`iptables` is for a caller that has read those already."""
    found = Filters(dict(iptables or {}), interfaces=_interfaces(host))
    for backend in reader.loaded_backends(host) if iptables is None else ():
        try:
            found.iptables[backend.command] = reader.read_iptables(host, backend)
        except HotpathError as error:
            found.unread.append(str(error))
    try:
        for (family, name), chains in reader.nft_chains(host).items() if reader.nftables_may_be_loaded(host) else ():
            shown = found.iptables.get(f"{dump.COMMANDS.get(family)}-nft", {}).get(name, dump.Table(name)).policies
            if any(chain["name"] not in shown for chain in chains):
                found.native.append(_native(host, family, name, shown))
    except HotpathError as error:
        found.unread.append(str(error))
    return found


def _native(host: Host, family: str, name: str, shown: Collection[str]) -> nft_parser.Listing:
    """Without the chains that iptables shows, since nft does not show their matches."""
    listing = reader.ask_nft(host, "--terse", "list", "table", family, name)
    listing = [item for item in listing if item.get("chain", {}).get("name") not in shown]
    for kind, one in [(kind, item[kind]) for item in listing for kind in ("set", "map") if kind in item]:
        if one.get("type") in _TELLING_TYPES:
            whole = reader.ask_nft(host, "list", kind, family, name, one["name"])
            one["elem"] = next(item[kind] for item in whole if kind in item).get("elem", [])
    return listing


def _interfaces(host: Host) -> list[str]:
    names = [line.split()[0] for line in (host.read("/proc/net/route") or "").splitlines()[1:]]
    names += [line.split()[-1] for line in (host.read("/proc/net/if_inet6") or "").splitlines()]
    return sorted({name for name in names if name != "lo" and not engines.INTERFACE.fullmatch(name)})


def at_next_boot(host: Host, live: Filters) -> Filters | None:
    """The live rules, with the saved ones in the place of their family's. None where there is no such file."""
    # It loads its own rules after those.
    if any(chain.startswith("ufw") for table in rulesets.tables_in(live.iptables) for chain in table.policies):
        return None
    iptables = dict(live.iptables)
    for unit, path, family in ((unit, *one) for unit, files in dump.LOADERS.items() for one in files.items()):
        text, command = host.read(path), dump.COMMANDS[family]
        if text is not None and not host.attempt(["systemctl", "is-enabled", "--quiet", unit]).status:
            # People also write what only iptables-restore can read.
            with contextlib.suppress(HotpathError):
                saved = {f"{command} ({path})": dump.parse(text, path)}
                iptables = {**{name: one for name, one in iptables.items() if not name.startswith(command)}, **saved}
    return replace(live, iptables=iptables) if iptables != live.iptables else None
