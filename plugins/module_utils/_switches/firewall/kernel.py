"""Reads the live rules. Only what is loaded is asked, because asking for a table loads its modules."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._core.errors import HostError, Refusal
from ..._core.host import Host
from ..._nft import outline
from ..._nft.emit import TABLE
from ..._system.netfilter import dump, netlink
from ..._system.netfilter.dump import COMMANDS
from ..._system.netfilter.filters import Filters
from ..._system.netfilter.reader import (
    LEGACY_TABLE_LISTS,
    Backend,
    ask_nft,
    loaded_backends,
    nftables_may_be_loaded,
    read_iptables,
)
from ..._system.netfilter.walk import Fate
from .live import forwarding

# The hooks that each legacy table registers as soon as it exists, with or without rules.
_TABLE_HOOKS = {
    "filter": ("input", "forward", "output"),
    "nat": ("prerouting", "input", "output", "postrouting"),
    "mangle": ("prerouting", "input", "forward", "output", "postrouting"),
    "raw": ("prerouting", "output"),
    "security": ("input", "forward", "output"),
}
_NAT = re.compile(r'\{"(?:snat|dnat|masquerade|redirect)":')


class Hook(NamedTuple):
    """A place where packets enter a table."""

    # legacy, nft (iptables on nftables) or native.
    backend: str
    family: str
    table: str
    hook: str


@dataclass(frozen=True)
class Native:
    """A native nftables table."""

    family: str
    name: str
    rules: int = 0
    # By base chain.
    policies: dict[str, str] = field(default_factory=dict)
    # Whether one of its rules needs connection tracking.
    tracks: bool = False
    # Whether one does NAT.
    translates: bool = False
    # By family, what it does to a connection that the host would route. Empty where it has no say.
    routing: dict[str, Fate] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.family} {self.name}"


@dataclass(frozen=True)
class Live:
    # By back end's command; only those with rules.
    iptables: dict[str, dump.Tables]
    # By family, the outline digest of our own table. Without nft to list it, that is empty.
    ours: dict[str, str] = field(default_factory=dict)
    # Ours among them. None without nft to list them.
    native: list[Native] | None = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)

    @property
    def others(self) -> list[str] | None:
        """The native tables of others, as "family name"."""
        if self.native is None:
            return None
        return [str(table) for table in self.native if not _is_ours(table.family, table.name)]


def observe(host: Host) -> Live:
    if os.geteuid() != 0:
        raise HostError("Reading the firewall needs root.")
    legacy = {family: (host.read(path) or "").split() for family, path in LEGACY_TABLE_LISTS.items()}
    hooks = [
        Hook("legacy", family, table, hook)
        for family, tables in legacy.items()
        for table in sorted(tables)
        for hook in _TABLE_HOOKS.get(table, ())
    ]
    saved = {one.command: read_iptables(host, one) for one in loaded_backends(host)}
    iptables = {command: tables for command, tables in saved.items() if tables}
    if not nftables_may_be_loaded(host):
        return Live(iptables, hooks=hooks)
    if not host.has("nft"):
        return Live(iptables, dict.fromkeys(families_with_our_table(), ""), native=None, hooks=hooks)
    names, nft_hooks = sort_chains(
        [item["chain"] for item in ask_nft(host, "list", "chains") if "chain" in item], saved
    )
    # Only of our own tables do we need the sets, and those of others can hold millions of addresses.
    listings = {
        name: ask_nft(host, *([] if _is_ours(*name) else ["--terse"]), "list", "table", *name) for name in names
    }
    return Live(
        iptables=iptables,
        ours={name[0]: outline.of_listing(listing).digest() for name, listing in listings.items() if _is_ours(*name)},
        native=[_native(*name, listing) for name, listing in listings.items()],
        hooks=hooks + nft_hooks,
    )


def has_table(host: Host, backend: Backend, name: str) -> bool:
    if backend.kind == "nft":
        return name in netlink.tables(backend.family)
    return name in (host.read(LEGACY_TABLE_LISTS[backend.family]) or "").split()


def families_with_our_table() -> list[str]:
    return [family for family in COMMANDS if TABLE in netlink.tables(family)]


def read_ours(host: Host) -> dict[str, str]:
    """As Live.ours, and nothing else."""
    listings = {family: ask_nft(host, "list", "table", family, TABLE) for family in families_with_our_table()}
    return {family: outline.of_listing(listing).digest() for family, listing in listings.items()}


def sort_chains(
    chains: list[dict[str, Any]], saved: dict[str, dump.Tables]
) -> tuple[list[tuple[str, str]], list[Hook]]:
    """The native tables and every hook, from what `nft list chains` and iptables-nft-save print."""
    tables: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for chain in chains:
        tables.setdefault((chain["family"], chain["table"]), []).append(chain)
    native, hooks = [], []
    for (family, name), members in sorted(tables.items()):
        kind = "nft" if _belongs_to_iptables(family, name, members, saved) else "native"
        hooks += [Hook(kind, family, name, chain["hook"]) for chain in members if "hook" in chain]
        if kind == "native":
            native.append((family, name))
    return native, hooks


def _belongs_to_iptables(family: str, name: str, chains: list[dict[str, Any]], saved: dict[str, dump.Tables]) -> bool:
    command = Backend(family, "nft").command if family in COMMANDS else ""
    if command not in saved or name not in _TABLE_HOOKS:
        return False
    if name not in saved[command]:
        return all(chain["name"] == chain["hook"].upper() for chain in chains if "hook" in chain)
    for chain in chains:
        if chain["name"] not in saved[command][name].policies:
            raise Refusal(
                f"The nftables table {family} {name} has a chain {chain['name']} that {command}-save does not show, "
                "so its rules are unknown. Move that chain to a table of its own."
            )
    return True


def _is_ours(family: str, name: str) -> bool:
    return family in COMMANDS and name == TABLE


def _native(family: str, name: str, listing: list[dict[str, Any]]) -> Native:
    rules = [item["rule"].get("expr") for item in listing if "rule" in item]
    text = json.dumps(rules)
    based = [item["chain"] for item in listing if "hook" in item.get("chain", {})]
    tracks = any(chain.get("type") == "nat" for chain in based) or '{"ct' in text
    policies = {chain["name"]: chain.get("policy", "accept") for chain in based}
    routes = any(chain["hook"] == "forward" for chain in based) and not _is_ours(family, name)
    routing = {one: forwarding.fate(Filters(native=[listing]), one) for one in COMMANDS if routes}
    return Native(family, name, len(rules), policies, tracks, bool(_NAT.search(text)), routing)
