"""A small nftables table by which a switch keeps closed what was closed before it, and the service that loads it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._core.host import Host
from ..netfilter import reader
from ..netfilter.outline import GUARD
from ..systemd import units


@dataclass(frozen=True)
class Guard:
    switch: str = ""
    has_nft: bool = False
    # By path, as they are now.
    files: dict[str, str | None] = field(default_factory=dict)
    # The comment of each rule in the kernel. None without the table.
    loaded: set[str] | None = None
    is_enabled: bool = False
    runs: bool = False
    is_steady: bool = False

    @property
    def table(self) -> str:
        return f"inet {GUARD}{self.switch}"

    @property
    def unit(self) -> str:
        return f"hotpath-{self.switch.replace('_', '-')}.service"

    @property
    def unit_file(self) -> str:
        return f"{units.UNIT_DIRECTORY}/{self.unit}"

    @property
    def rules_file(self) -> str:
        return f"/etc/hotpath-{self.switch.replace('_', '-')}.nft"


def observe(host: Host, switch: str, was_written: bool) -> Guard:
    named, has_nft = Guard(switch), host.has("nft")
    files = {path: host.read(path) for path in (named.rules_file, named.unit_file)}
    if not was_written:
        return Guard(switch, has_nft, files)
    (unit,), loaded = units.show(host, [named.unit]), None
    if has_nft and reader.nftables_may_be_loaded(host) and tuple(named.table.split()) in reader.nft_chains(host):
        listing = reader.ask_nft(host, "list", "table", *named.table.split())
        loaded = {item["rule"].get("comment", "") for item in listing if "rule" in item}
    # One that only starts over and over would not bring the table back at once.
    is_steady = unit.properties.get("ActiveState") == "active"
    return Guard(switch, has_nft, files, loaded, unit.enabled, unit.active, is_steady)
