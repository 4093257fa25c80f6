"""Docker's containers, running or stopped."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any, Mapping, NamedTuple, Sequence

from ...._core.errors import HostError, Refusal, listed
from ...._core.host import Host
from ...._core.plan import Request
from ...systemd import processes
from .aside import KEPT_ASIDE

UNCONFINED = "unconfined"
BUILTIN = "builtin"
_SECCOMP_OPTION = re.compile(r"seccomp[=:](.*)", re.DOTALL)


class Binding(NamedTuple):
    """A published port."""

    protocol: str
    port: int
    # The host's. On a routed network the port is 0.
    address: str
    host_port: int

    @property
    def name(self) -> str:
        return f"{self.port}/{self.protocol}"

    def __str__(self) -> str:
        return f"{f'[{self.address}]' if ':' in self.address else self.address}:{self.host_port}:{self.name}"


@dataclass(frozen=True)
class Container:
    name: str
    id: str
    running: bool
    network_mode: str = "bridge"
    restart_policy: str = "no"
    privileged: bool = False
    security_opts: list[str] = field(default_factory=list)
    # Docker saves this when a container starts under an unconfined default, and only recreating it clears it.
    saved_as_unconfined: bool = False
    processes: list[processes.Process] = field(default_factory=list)
    pid: int = 0
    networks: list[str] = field(default_factory=list)
    # Docker shows them only while it runs.
    bindings: list[Binding] = field(default_factory=list)
    has_ipv6: bool = False
    # The containers that it names with --link.
    links: list[str] = field(default_factory=list)
    sysctls: list[str] = field(default_factory=list)
    userns_mode: str = ""
    starts_as_root: bool = True
    is_composed: bool = False
    # Whether it has a name for the host, whose address Docker takes from its bridge.
    uses_host_gateway: bool = False
    # By network, while it runs.
    addresses: dict[str, list[str]] = field(default_factory=dict)
    # Those that Docker resolves to the container itself, and those that its owner has put into its /etc/hosts.
    own_names: list[str] = field(default_factory=list)
    added_names: list[str] = field(default_factory=list)

    @property
    def own_profile(self) -> str | None:
        return profile_in(self.security_opts)

    @property
    def follows_default(self) -> bool:
        return self.own_profile is None and not self.privileged

    @property
    def unconfined(self) -> bool:
        """Whether Docker gives it no filter."""
        if not self.follows_default:
            return self.own_profile in (None, UNCONFINED)
        return self.saved_as_unconfined or processes.is_filtered(self.processes) is False


def require_known(name: str, containers: Mapping[str, Container]) -> None:
    if name not in containers:
        raise Refusal(f"Docker has no container named '{name}'. It has: {listed(list(containers)) or 'none'}.")


def names_in(request: Request) -> list[str]:
    return list(dict.fromkeys(name.lstrip("/") for name in request.names("containers")))


def profile_in(security_opts: Sequence[str]) -> str | None:
    """unconfined, builtin, or a profile's JSON. The last option wins."""
    found = [match[1] for match in map(_SECCOMP_OPTION.fullmatch, security_opts) if match]
    return found[-1] if found else None


def with_profile(security_opts: Sequence[str], profile: str | None) -> list[str]:
    others = [option for option in security_opts if not _SECCOMP_OPTION.fullmatch(option)]
    return others if profile is None else [*others, f"seccomp={profile}"]


def observe(host: Host, client: Sequence[str], data_root: str) -> list[Container]:
    ids = host.run([*client, "ps", "--all", "--quiet", "--no-trunc"]).split()
    if not ids:
        return []
    output = host.attempt([*client, "container", "inspect", *ids])
    # One that was removed meanwhile fails the command, which still describes the others.
    if output.status != 0 and "No such container" not in output.stderr:
        raise HostError(f"Docker did not describe its containers: {output.stderr.strip()[-300:]}")
    described = [one for one in json.loads(output.stdout) if not one["Name"].endswith(KEPT_ASIDE)]
    return sorted((_read(host, one, data_root) for one in described), key=lambda one: one.name)


def _read(host: Host, described: dict[str, Any], data_root: str) -> Container:
    name, state, config = described["Name"].lstrip("/"), described["State"], described["HostConfig"]
    # The API does not show the saved profile, and a stopped container has no process to ask.
    saved = json.loads(host.read(f"{data_root}/containers/{described['Id']}/config.v2.json") or "{}")
    networks, ports = (described["NetworkSettings"].get(key) or {} for key in ("Networks", "Ports"))
    return Container(
        name=name,
        id=described["Id"],
        running=state["Running"],
        network_mode=config["NetworkMode"],
        restart_policy=config["RestartPolicy"]["Name"] or "no",
        privileged=config["Privileged"],
        security_opts=config["SecurityOpt"] or [],
        saved_as_unconfined=saved.get("SeccompProfile") == UNCONFINED,
        processes=_processes(host, state["Pid"], described["Id"], name) if state["Pid"] else [],
        pid=state["Pid"],
        networks=sorted(networks),
        bindings=[
            Binding(port.partition("/")[2], int(port.partition("/")[0]), one["HostIp"], int(one["HostPort"] or 0))
            for port, published in sorted(ports.items())
            for one in published or []
        ],
        has_ipv6=any(one.get("GlobalIPv6Address") for one in networks.values()),
        links=[link.partition(":")[0].lstrip("/") for link in config.get("Links") or []],
        sysctls=sorted(config.get("Sysctls") or {}),
        userns_mode=config.get("UsernsMode") or "",
        starts_as_root=described["Config"].get("User", "").partition(":")[0] in ("", "0", "root"),
        is_composed="com.docker.compose.project" in (described["Config"].get("Labels") or {}),
        uses_host_gateway=any(one.endswith("host-gateway") for one in config.get("ExtraHosts") or []),
        addresses={
            network: [one[key] for key in ("IPAddress", "GlobalIPv6Address") if one.get(key)]
            for network, one in networks.items()
        },
        own_names=_own_names(name, described, networks),
        added_names=[re.split("[=:]", one)[0] for one in config.get("ExtraHosts") or []],
    )


def _own_names(name: str, described: dict[str, Any], networks: dict[str, Any]) -> list[str]:
    """The default bridge has no name service. A name that is its ID goes with the container anyway."""
    hostname, domain = (described["Config"].get(key) or "" for key in ("Hostname", "Domainname"))
    names = {hostname, hostname.partition(".")[0], f"{hostname}.{domain}".rstrip(".")}
    for one in (one for network, one in networks.items() if network != "bridge"):
        names.update([name, *(one.get("Aliases") or []), *(one.get("DNSNames") or [])])
    return sorted(names - {"", described["Id"][:12], "localhost"})


def _processes(host: Host, pid: int, container_id: str, name: str) -> list[processes.Process]:
    """Both of Docker's cgroup drivers put the ID in the group's name. An init in the container sits deeper."""
    group = re.search(rf":(/.*?{container_id}[^/\n]*)", host.read(f"/proc/{pid}/cgroup") or "")
    main = processes.read(host, pid, host.now().boot_id)
    return processes.in_group(host, group[1], name) if group else [main] if main else []
