"""Docker's part in the firewall, and taking it out of it where no container needs its networking."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Mapping, Sequence

from ..._core.errors import HotpathError, Refusal, listed
from ..._core.host import Host
from ..._core.plan import Plan, Request, Run
from ..._core.record import Record
from ..._system.containers.docker import bridge, config_plan, daemon
from ..._system.containers.docker.bridge import Bridge
from ..._system.containers.kinship import select
from ..._system.netfilter.rulesets import Rulesets
from . import owners

GIVES_UP = (
    "Docker has no default bridge and writes no rules. A container on another bridge, such as Compose's, still starts "
    "and can publish ports to everyone, but has no NAT to reach other hosts."
)
# dockerd refuses to start with one of the last three beside the others.
_OFF = {
    "iptables": False,
    "ip6tables": False,
    "bridge": "none",
    "ip-forward": False,
    "bip": None,
    "bip6": None,
    "icc": None,
}


@dataclass(frozen=True)
class Docker:
    # None where Docker is not in use, or could not be read.
    daemon: daemon.Daemon | None = None
    problem: str | None = None
    # The containers that will be on the host's network by the time that our plan is carried out.
    moving: tuple[str, ...] = ()
    bridge: Bridge = field(default_factory=Bridge)

    @property
    def writes_iptables(self) -> bool:
        """By its settings, and so from its next start on. What cannot be read may."""
        return self.writes_rules if self.daemon and not self.uses_nftables else self.problem is not None

    @property
    def writes_rules(self) -> bool:
        """These two settings turn either back end off."""
        found = self.daemon
        return bool(found and (found.setting("iptables", True) or found.setting("ip6tables", found.version >= (27,))))

    @property
    def uses_nftables(self) -> bool:
        return self.daemon is not None and self.daemon.setting("firewall-backend", "") == "nftables"


def observe(host: Host, units_in_use: list[str], record: Record) -> Docker:
    if not ({daemon.UNIT, "docker.socket"} & set(units_in_use) or config_plan.was_changed(record)):
        return Docker()
    try:
        found = daemon.observe(host)
        dummy = found.settings
        default = bridge.observe(host, found) if found.live else Bridge()
    except HotpathError as error:
        return Docker(problem=str(error))
    return Docker(found if found.installed else None, bridge=default)


def expecting(docker: Docker, earlier: Mapping[str, Request]) -> Docker:
    request, found = earlier.get("container_network"), docker.daemon
    if not request or request.state != "host":
        return docker
    containers = found.live.containers if found and found.live else []
    return replace(docker, moving=tuple(select(request, containers, {}, daemon.Daemon.default_network).moving))


def was_turned_off(record: Record) -> bool:
    return config_plan.was_changed(record)


def tables_among(native: Sequence[str]) -> list[str]:
    """Those of its nftables back end, each as "family name"."""
    return [name for name in native if owners.of_native_table(name.partition(" ")[2]) == owners.DOCKER]


def turn_off(plan: Plan, docker: Docker, live: Rulesets, tables: list[str], request: Request, record: Record) -> None:
    writes = docker.writes_iptables or docker.writes_rules
    involved = writes or bool(tables) or owners.DOCKER in owners.of_chains(live)
    wanted = docker.daemon.settings if docker.daemon else {}
    if involved:
        found = _require_host_networking(docker, live)
        if writes and (places := bridge.dependants(docker.bridge, found)):
            raise Refusal(
                f"Docker's bridge would go with its address, which these still name: {listed(places, '; ', 50)}. "
                "Point them at an address that stays, and have the service behind it listen there. On the host's "
                "network, 127.0.0.1 will do. Then restart Docker, or recreate the container."
            )
        request.require_accepted(
            "docker_networking",
            f"Docker manages this firewall. No container needs its rules now, so they can go. Afterwards, {GIVES_UP}",
        )
        if writes:
            config_plan.set_keys(plan, record, found, _keys_for(found))
            wanted = {**wanted, **_keys_for(found)}
    is_ours = writes or config_plan.was_changed(record)
    if docker.daemon and is_ours and config_plan.is_outdated(plan, record, docker.daemon, wanted, _OFF):
        config_plan.add_restart(plan, docker.daemon, request, may_refuse=writes)
    elif not writes:
        # Only now: Docker never deletes them, and a daemon that still writes rules would make them again.
        for table in tables:
            plan.operations.append(Run(f"delete Docker's table {table}", ("nft", "delete", "table", *table.split())))
    if involved or config_plan.was_changed(record):
        plan.gives_up.append(GIVES_UP)


def take_back(plan: Plan, docker: Docker, request: Request, record: Record) -> None:
    if not config_plan.was_changed(record):
        return
    if docker.problem:
        plan.unmet.append(f"Docker's settings cannot be restored. {docker.problem}")
    elif found := docker.daemon:
        config_plan.take_back(plan, record, found)
        wanted = config_plan.as_found(record, found)
        lacks_bridge = not docker.bridge.exists and found.flags.get("bridge", [wanted.get("bridge")])[-1] != "none"
        # A daemon that takes over running containers leaves its networks as they are.
        running = [one.name for one in found.live.containers if one.running] if found.live else []
        needs_reboot = lacks_bridge and bool(running) and found.keeps_containers
        if config_plan.is_outdated(plan, record, found, wanted, _OFF) or (lacks_bridge and not needs_reboot):
            config_plan.add_restart(plan, found, request, may_refuse=False)
        if needs_reboot:
            plan.pending.reboot = True
            plan.warnings.append(
                "With live-restore, Docker makes its bridge again only if it starts while no container runs. To do "
                f"without a reboot, stop {listed(running, most=50)}, restart Docker, start them, and run this again."
            )


def _require_host_networking(docker: Docker, live: Rulesets) -> daemon.Daemon:
    if docker.daemon is None or docker.daemon.live is None:
        raise Refusal(
            "This firewall is managed by Docker, and only a running Docker can say whether its containers need it. "
            + (docker.problem or "Start docker.service, or disable it and its socket and remove its chains.")
        )
    # One that shares another container's network stands or falls with that one.
    harmless = ("host", "none", "container")
    staying = [one for one in docker.daemon.live.containers if one.name not in docker.moving]
    needy = [one.name for one in staying if one.network_mode.partition(":")[0] not in harmless]
    if needy:
        raise Refusal(
            f"These containers need Docker's bridge or its rules: {listed(needy, most=50)}. "
            "Move them to the host's network first, which container_network does, or remove them if they are only "
            "left over."
        )
    has_gateway = any(docker.daemon.setting(name, None) for name in ("host-gateway-ip", "host-gateway-ips"))
    if not has_gateway and (asking := [one.name for one in docker.daemon.live.containers if one.uses_host_gateway]):
        raise Refusal(
            f"These containers would not start without Docker's bridge, because they use host-gateway: "
            f"{listed(asking, most=50)}. On the host's network, recreate them with 127.0.0.1 in its place."
        )
    if any("DOCKER-INGRESS" in table.policies for tables in live.values() for table in tables.values()):
        raise Refusal("Docker runs in a swarm, whose routing mesh needs iptables. Leave netfilter out for this host.")
    return docker.daemon


def _keys_for(found: daemon.Daemon) -> dict[str, Any]:
    in_the_way = [f"--{name}" for name, value in _OFF.items() if value is None and name in found.flags]
    if in_the_way:
        raise Refusal(
            f"Docker would not start with {', '.join(in_the_way)} once its bridge and iptables are off. "
            "Remove that flag ('systemctl cat docker' shows where it comes from), and restart it."
        )
    # A key that a daemon does not know stops it too.
    unknown = [] if found.version >= (20, 10) else ["ip6tables"]
    set_by_flag = [name for name, value in _OFF.items() if name in found.flags and found.setting(name, "") == value]
    return {name: value for name, value in _OFF.items() if name not in (*unknown, *set_by_flag)}
