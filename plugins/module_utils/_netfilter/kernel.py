"""Reads the live rules. Only what is loaded is asked, because asking for a table loads its modules."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core.errors import HostError, Refusal
from .._core.host import Host
from . import dump, outline
from .compiler import COMMANDS
from .emit import TABLE

_LEGACY_TABLE_LISTS = {"ip": "/proc/net/ip_tables_names", "ip6": "/proc/net/ip6_tables_names"}
_IPTABLES_TABLES = ("filter", "nat", "mangle", "raw", "security")


class Backend(NamedTuple):
    """One of the four places where iptables rules live."""

    family: str
    kind: str

    @property
    def command(self) -> str:
        return f"{COMMANDS[self.family]}-{self.kind}"


BACKENDS = {one.command: one for one in (Backend(family, kind) for family in COMMANDS for kind in ("legacy", "nft"))}


@dataclass(frozen=True)
class Live:
    # By back end's command; only those with rules.
    iptables: dict[str, dump.Tables]
    # By family, the outline digest of our own table.
    ours: dict[str, str]
    # Native tables of others, as "family name". None without nft to list them.
    others: list[str] | None


def observe(host: Host) -> Live:
    if os.geteuid() != 0:
        raise HostError("Reading the firewall needs root.")
    legacy = [Backend(family, "legacy") for family, path in _LEGACY_TABLE_LISTS.items() if host.read(path)]
    iptables = {backend.command: _save(host, backend) for backend in legacy}
    ours: dict[str, str] = {}
    others: list[str] | None = []
    if _nftables_may_be_loaded(host):
        backends = [Backend(family, "nft") for family in COMMANDS]
        iptables.update({one.command: _save(host, one) for one in backends if host.has(f"{one.command}-save")})
        ours, others = _native_tables(host, iptables) if host.has("nft") else ({}, None)
    return Live({command: tables for command, tables in iptables.items() if tables}, ours, others)


def _save(host: Host, backend: Backend) -> dump.Tables:
    return dump.parse(host.run([f"{backend.command}-save"]), f"{backend.command}-save")


def _nftables_may_be_loaded(host: Host) -> bool:
    if host.exists("/sys/module/nf_tables") or not host.exists("/proc/modules"):
        return True
    built_in = host.read(f"/lib/modules/{os.uname().release}/modules.builtin")
    return built_in is None or "/nf_tables.ko" in built_in


def _native_tables(host: Host, iptables: dict[str, dump.Tables]) -> tuple[dict[str, str], list[str]]:
    ours, others = {}, set()
    for chain in (item["chain"] for item in _list(host, "chains") if "chain" in item):
        family, table = chain["family"], chain["table"]
        command = Backend(family, "nft").command if family in COMMANDS else ""
        if command and table == TABLE:
            if family not in ours:
                ours[family] = outline.of_listing(_list(host, "table", family, TABLE)).digest()
        elif command not in iptables or table not in _IPTABLES_TABLES:
            others.add(f"{family} {table}")
        elif table in iptables[command] and chain["name"] not in iptables[command][table].policies:
            raise Refusal(
                f"The nftables table {family} {table} has a chain {chain['name']} that {command}-save does not show, "
                "so its rules are unknown. Move that chain to a table of its own."
            )
    return ours, sorted(others)


def _list(host: Host, *what: str) -> list[dict[str, Any]]:
    try:
        return list(json.loads(host.run(["nft", "--json", "list", *what]))["nftables"])
    except ValueError as error:
        raise HostError(f"'nft --json list {' '.join(what)}' did not print valid JSON: {error}.") from error
