"""Reads the firewall, live and at boot."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from typing import Mapping

from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.netfilter import outline, reader
from ..._timer import trial
from . import docker, exposure, owners
from .boot import alternatives, callers, loaders, saved
from .boot.alternatives import Alternatives
from .boot.saved import Meaning
from .docker import Docker
from .exposure import Exposure
from .live import forwarding, ipsets, recent_lists
from .live.forwarding import Forwarding
from .live.ipsets import Sets
from .managers import installed
from .managers.installed import Manager
from .modules import loaded
from .modules.loaded import Modules

# In the journal: by the digest of each ruleset file that we wrote, the digests of the tables that it loads.
TRANSLATIONS = "translations"


@dataclass(frozen=True)
class Observed:
    live: reader.Live
    boot: loaders.BootFirewall
    alternatives: Alternatives
    modules: Modules = field(default_factory=Modules)
    docker: Docker = field(default_factory=Docker)
    exposure: Exposure = field(default_factory=Exposure)
    forwarding: Forwarding = field(default_factory=Forwarding)
    # The files and services that run iptables to change rules. They are sought only before a translation.
    callers: list[str] = field(default_factory=list)
    uses_ah: bool = False
    # A script that makes our live tables again.
    ours_script: str = ""
    has_nft: bool = True
    has_ipv6: bool = False
    kernel_release: str = ""
    # Whether a change is live, and its timer still runs.
    unconfirmed: bool = False
    # By path, what iptables-restore makes of those saved files that it was asked about.
    meanings: dict[str, Meaning] = field(default_factory=dict)
    managers: dict[str, Manager] = field(default_factory=dict)
    ipsets: Sets = field(default_factory=Sets)
    # By name, the size of each list of -m recent.
    recent: dict[str, int] = field(default_factory=dict)
    # Whether connections are tracked. It is asked only where they should not be.
    tracks: bool | None = None
    # Whether some questions were left out, because they might have loaded a module.
    only_looked: bool = False

    def meaning_of(self, path: str) -> Meaning:
        return self.meanings.get(path) or Meaning(saved.as_written(self.boot.saved.get(path, "")))

    @property
    def owners(self) -> set[str]:
        """Those who write iptables rules."""
        native = [table.name for table in self.live.native or []]
        found = owners.of_chains(self.live.iptables) | owners.of_units(self.boot.other_units, native)
        return found | {owners.DOCKER} if self.docker.writes_iptables else found


def observe(host: Host, request: Request, record: Record) -> Observed:
    live, at_boot = reader.observe(host), loaders.observe(host)
    pointing = alternatives.observe(host)
    # Asking may load modules, so it comes before they are read, and not where they are meant to stay away.
    is_idle = (record.state, request.state) in (("disabled", "disabled"), (None, "original"))
    may_ask = not is_idle and at_boot.files[loaders.MODULE_BLOCK] is None
    meanings = saved.observe(host, at_boot.saved, live.iptables, pointing.backends, record, may_ask)
    addresses = (host.read("/proc/net/if_inet6") or "").splitlines()
    engine = docker.observe(host, at_boot.other_units, record)
    may_translate = request.state == "nftables" and record.state != "nftables"
    has_legacy_ipv6 = "ip6tables-legacy" in {*live.iptables, *record.things("iptables")}
    return Observed(
        live=live,
        boot=at_boot,
        alternatives=pointing,
        modules=loaded.observe(host, for_unloading="disabled" in (request.state, record.state)),
        docker=engine,
        exposure=Exposure() if request.state == "original" else exposure.observe(host, engine, live),
        forwarding=forwarding.observe(host),
        callers=callers.observe(host) if may_translate and (live.iptables or record.exists) else [],
        uses_ah=has_legacy_ipv6 and _uses_ah(host),
        ours_script=_ours_script(host, live, at_boot.files[loaders.RULESET] or "", record),
        has_nft=host.has("nft"),
        # The fourth field is the scope, and 00 is global.
        has_ipv6=any(line.split()[3] == "00" for line in addresses),
        kernel_release=os.uname().release,
        unconfirmed=trial.live_trial(host, "netfilter") is not None,
        meanings=meanings,
        managers=installed.observe(host, at_boot, live, request, record),
        ipsets=ipsets.observe(host, live.iptables, record, request.state == "disabled"),
        recent=recent_lists.observe(host),
        tracks=_tracks(live) if "disabled" in (request.state, record.state) else None,
        only_looked=host.only_looks,
    )


def expecting(observed: Observed, earlier: Mapping[str, Request]) -> Observed:
    return replace(observed, docker=docker.expecting(observed.docker, earlier))


def _tracks(live: reader.Live) -> bool | None:
    """A table may exempt loopback, over which we probe."""
    return any(table.tracks for table in live.native or []) or loaded.tracks_connections()


def _ours_script(host: Host, live: reader.Live, ruleset: str, record: Record) -> str:
    # The file where it can serve, because nft does not read every listing back as it printed it.
    if record.things(TRANSLATIONS).get(saved.checksum(ruleset)) == live.ours:
        return ruleset
    listable = [family for family, digest in live.ours.items() if digest]
    return "".join(host.run(["nft", "list", "table", family, outline.TABLE]) for family in listable)


def _uses_ah(host: Host) -> bool:
    """Asking would load these modules, and without them there is no such association."""
    if not (host.has("ip") and any(host.exists(f"/sys/module/{name}") for name in ("ah6", "xfrm_user"))):
        return False
    return bool(re.search(r"(?m)^src \S*:", host.attempt(["ip", "xfrm", "state", "list", "proto", "ah"]).stdout))
