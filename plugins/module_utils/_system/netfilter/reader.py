"""Reads the kernel's rules. Only what is loaded is asked, because asking iptables or nft would load the rest."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

from ..._core.errors import HostError
from ..._core.host import Host
from . import dump

LEGACY_TABLE_LISTS = {"ip": "/proc/net/ip_tables_names", "ip6": "/proc/net/ip6_tables_names"}


class Backend(NamedTuple):
    """One of the four places where iptables rules live."""

    family: str
    kind: str

    @property
    def command(self) -> str:
        return f"{dump.COMMANDS[self.family]}-{self.kind}"

    @property
    def program(self) -> str:
        """Every iptables since 1.8 has this name for a back end. RHEL 8 has no iptables-nft."""
        return f"xtables-{self.kind}-multi"

    def argv(self, verb: str, *arguments: str) -> tuple[str, ...]:
        return (self.program, f"{dump.COMMANDS[self.family]}-{verb}", *arguments)


BACKENDS = {
    one.command: one for one in (Backend(family, kind) for family in dump.COMMANDS for kind in ("legacy", "nft"))
}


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
    return dump.parse(dump.with_comments_on_one_line(text), f"{backend.command}-save")


def ask_nft(host: Host, *words: str) -> list[dict[str, Any]]:
    try:
        return list(json.loads(host.run(["nft", "--json", *words]))["nftables"])
    except ValueError as error:
        raise HostError(f"'nft --json {' '.join(words)}' did not print valid JSON: {error}.") from error
