"""Reads Docker's bridges, its proxies, and the rules that the packets between its containers meet."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.containers import sockets
from ..._system.containers.model import Container, Network
from ..._system.network import guard
from ..._system.network.guard import Guard
from ..._system.systemd import processes
from ..._system.systemd.units import UNIT_DIRECTORY
from . import bridges, docker
from .bridges import Bridge
from .options import NAME

if TYPE_CHECKING:
    from ..._system.netfilter.filters import Filters

DROP_IN = f"{UNIT_DIRECTORY}/{docker.UNIT}.d/hotpath-bridge-filter.conf"
_PICKS_UP = "/proc/sys/net/netfilter/nf_conntrack_tcp_loose"


@dataclass(frozen=True)
class Observed:
    daemon: docker.Daemon
    # By family. Empty where the kernel has not loaded the filter.
    filtering: dict[str, bool] = field(default_factory=dict)
    # All of the host's.
    bridges: dict[str, Bridge] = field(default_factory=dict)
    # Docker's bridge networks, while it runs.
    networks: dict[str, Network] = field(default_factory=dict)
    # For each proxy, how many sockets it holds beside the one that listens.
    proxies: list[int] = field(default_factory=list)
    drop_in: str | None = None
    guard: Guard = field(default_factory=Guard)
    has_global_ipv6: bool = False
    # Whether the kernel starts to track a connection from its middle.
    picks_up: bool = True
    # None where nothing is asked or journalled.
    filters: Filters | None = None

    @property
    def running(self) -> list[Container]:
        return [one for one in self.daemon.live.containers if one.running] if self.daemon.live else []


def observe(host: Host, request: Request, record: Record) -> Observed:
    daemon = docker.ENGINE.observe(host)
    if not daemon.live and not record.exists:
        return Observed(daemon)
    networks, filters = docker.ENGINE.networking(host, daemon).networks if daemon.live else {}, None
    if daemon.live and (request.state == "direct" or record.exists):
        from ..._system.netfilter.filters import observe as read_filters

        filters = read_filters(host)
    main = int(daemon.unit.properties.get("MainPID", 0))
    proxies = [pid for pid in processes.named(host, docker.PROXY) if main and processes.parent_of(host, pid) == main]
    return Observed(
        daemon=daemon,
        filtering=bridges.filtering(host),
        bridges=bridges.observe(host),
        networks={name: one for name, one in networks.items() if one.driver == "bridge"},
        proxies=[len(processes.socket_inodes(host, pid)) - 1 for pid in proxies],
        drop_in=host.read(DROP_IN),
        guard=guard.observe(host, NAME, Guard(NAME).rules_file in record.files),
        has_global_ipv6=sockets.of_host(host).has_global_ipv6,
        picks_up=(host.read(_PICKS_UP) or "1").strip() != "0",
        filters=filters,
    )
