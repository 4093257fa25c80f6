"""Reads the kernel's rules, for every switch. Only what is loaded is asked, because asking would load the rest."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from typing import Any, Iterator, NamedTuple

from ..._core.errors import HostError, Refusal
from ..._core.host import Host
from . import dump, netlink, outline
from .dump import BACKENDS, COMMANDS, Backend
from .outline import GUARD, TABLE
from .rule_parser import QUOTED

LEGACY_TABLE_LISTS = {"ip": "/proc/net/ip_tables_names", "ip6": "/proc/net/ip6_tables_names"}
# The hooks that each legacy table registers as soon as it exists, with or without rules.
_TABLE_HOOKS = {
    "filter": ("input", "forward", "output"),
    "nat": ("prerouting", "input", "output", "postrouting"),
    "mangle": ("prerouting", "input", "forward", "output", "postrouting"),
    "raw": ("prerouting", "output"),
    "security": ("input", "forward", "output"),
}
_TEXT = re.compile(rf" --[\w-]+ +{QUOTED}")
_NAT = ("snat", "dnat", "masquerade", "redirect")


def nftables_may_be_loaded(host: Host) -> bool:
    if host.exists("/sys/module/nf_tables") or not host.exists("/proc/modules"):
        return True
    built_in = host.read(f"/lib/modules/{os.uname().release}/modules.builtin")
    return built_in is None or "/nf_tables.ko" in built_in


def loaded_backends(host: Host) -> list[Backend]:
    legacy = [Backend(family, "legacy") for family, path in LEGACY_TABLE_LISTS.items() if host.read(path)]
    nft = [one for one in BACKENDS.values() if one.kind == "nft" and host.has(one.program)]
    return legacy + nft if nftables_may_be_loaded(host) else legacy


def read_iptables(host: Host, backend: Backend) -> dump.Tables:
    return parse_listing(host.run(backend.argv("save")), backend)


def parse_listing(text: str, backend: Backend) -> dump.Tables:
    return dump.parse(_one_rule_a_line(text), f"{backend.command}-save")


def _one_rule_a_line(listing: str) -> str:
    """iptables-save prints a line break in a comment as it is, and iptables-restore cannot read that back."""
    return _TEXT.sub(lambda found: found[0].replace("\n", " "), listing)


def list_with_counters(host: Host, backend: Backend) -> str:
    return _one_rule_a_line(host.run(backend.argv("save", "--counters")))


def ask_nft(host: Host, *words: str) -> list[dict[str, Any]]:
    try:
        return list(json.loads(host.run(["nft", "--json", *words]))["nftables"])
    except ValueError as error:
        raise HostError(f"'nft --json {' '.join(words)}' did not print valid JSON: {error}.") from error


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
    # Whether one of its rules needs connection tracking, and whether one does NAT.
    tracks: bool = False
    translates: bool = False
    # As `nft --json` prints it, without the elements of another's sets.
    listing: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, family: str, name: str, listing: list[dict[str, Any]]) -> Native:
        rules = [item["rule"].get("expr") for item in listing if "rule" in item]
        based = [item["chain"] for item in listing if "hook" in item.get("chain", {})]
        kinds = set(_kinds_in(rules))
        tracks = any(chain.get("type") == "nat" for chain in based) or any(kind.startswith("ct") for kind in kinds)
        policies = {chain["name"]: chain.get("policy", "accept") for chain in based}
        return cls(family, name, len(rules), policies, tracks, not kinds.isdisjoint(_NAT), listing)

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

    @property
    def foreign(self) -> list[str]:
        """Those among them that no other switch keeps loaded."""
        return [name for name in self.others or [] if not name.partition(" ")[2].startswith(GUARD)]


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
    native = []
    for (family, name), chains in sorted(nft_chains(host).items()):
        kind = "nft" if _belongs_to_iptables(family, name, chains, saved) else "native"
        hooks += [Hook(kind, family, name, chain["hook"]) for chain in chains if "hook" in chain]
        if kind == "native":
            # Only of our own tables do we need the sets, and those of others can hold millions of addresses.
            terse = [] if _is_ours(family, name) else ["--terse"]
            native.append(Native.of(family, name, ask_nft(host, *terse, "list", "table", family, name)))
    ours = {one.family: outline.of_listing(one.listing).digest() for one in native if _is_ours(one.family, one.name)}
    return Live(iptables, ours, native, hooks)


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


def nft_chains(host: Host) -> dict[tuple[str, str], list[dict[str, Any]]]:
    """By family and table."""
    tables: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for chain in (item["chain"] for item in ask_nft(host, "list", "chains") if "chain" in item):
        tables.setdefault((chain["family"], chain["table"]), []).append(chain)
    return tables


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


def _kinds_in(expression: Any) -> Iterator[str]:
    """Of all statements and expressions in it, however deep."""
    if isinstance(expression, dict):
        yield from expression
        expression = list(expression.values())
    for part in expression if isinstance(expression, list) else ():
        yield from _kinds_in(part)
