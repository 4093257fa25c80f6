"""Asks Docker through its command line, which needs no HTTP client to be compiled."""

from __future__ import annotations

import json
import re
from typing import Any

from ...._core.errors import HostError
from ...._core.host import Host
from ...systemd import processes
from ..model import KEPT_ASIDE, UNCONFINED, Binding, Container, Live

_GONE = {"container": "No such container", "network": "not found"}


def live(host: Host, socket: str) -> Live:
    info = json.loads(host.run([*_command(socket), "info", "--format={{json .}}"]))
    if info.get("ServerErrors"):
        raise HostError(f"Docker runs, but does not answer on {socket}: {' '.join(info['ServerErrors'])}")
    prefix = "name=seccomp,profile="
    profiles = [option[len(prefix) :] for option in info["SecurityOptions"] or [] if option.startswith(prefix)]
    found = [_read(host, one, info["DockerRootDir"]) for one in containers(host, socket)]
    return Live(profiles[0] if profiles else None, info["LiveRestoreEnabled"], sorted(found, key=lambda one: one.name))


def containers(host: Host, socket: str) -> list[dict[str, Any]]:
    """Running or stopped, but for those that a recreation keeps aside."""
    return [one for one in described(host, socket, "container", "--all") if not one["Name"].endswith(KEPT_ASIDE)]


def described(host: Host, socket: str, kind: str, *listing: str) -> list[dict[str, Any]]:
    """Every container, or every network."""
    ids = host.run([*_command(socket), kind, "ls", "--quiet", "--no-trunc", *listing]).split()
    if not ids:
        return []
    output = host.attempt([*_command(socket), kind, "inspect", *ids])
    # One that was removed meanwhile fails the command, which still describes the others.
    if output.status != 0 and _GONE[kind] not in output.stderr:
        raise HostError(f"Docker did not describe its {kind}s: {output.stderr.strip()[-300:]}")
    return list(json.loads(output.stdout))


def _command(socket: str) -> list[str]:
    # Named, because root's context or DOCKER_HOST may point at another machine.
    return ["timeout", "60", "docker", f"--host={socket}"]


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
        resolver="127.0.0.11",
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
