"""Reads the firewall, live and at boot."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._core.host import Host
from .._core.plan import Request
from .._core.record import Record
from . import boot, kernel, owners


@dataclass(frozen=True)
class Observed:
    live: kernel.Live
    boot: boot.Boot
    has_nft: bool

    @property
    def owners(self) -> list[str]:
        return owners.find(self.live.iptables.values(), self.boot.other_units)


def observe(host: Host, _request: Request, _record: Record) -> Observed:
    return Observed(kernel.observe(host), boot.observe(host), host.has("nft"))


def describe(observed: Observed) -> dict[str, Any]:
    live = observed.live
    iptables = {
        command: {name: {"rules": table.rule_count, "policies": table.base_policies} for name, table in tables.items()}
        for command, tables in live.iptables.items()
    }
    kinds = sorted({kernel.BACKENDS[command].kind for command in live.iptables})
    count = sum(table.rule_count for tables in live.iptables.values() for table in tables.values())
    parts = [f"iptables-{'+'.join(kinds)}, {count} rules"] if kinds else []
    parts += ["nftables"] if live.ours or live.others else []
    loaders = [unit.name for unit in (observed.boot.unit, observed.boot.loader) if unit.enabled]
    if observed.boot.files[boot.LOADER_DROP_IN]:
        loaders = [name for name in loaders if name != boot.LOADER]
    return {
        "summary": " and ".join(parts) or ("no iptables" if live.others is None else "none"),
        "costs_time": bool(live.iptables),
        "iptables": iptables,
        "translated": sorted(live.ours),
        "other_nftables_tables": live.others,
        "owners": observed.owners,
        "loaded_at_boot_by": loaders + [unit for unit in observed.boot.other_units if "tables." in unit],
    }
