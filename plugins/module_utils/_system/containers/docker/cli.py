"""Asks Docker through its command line, which needs no HTTP client to be compiled."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from ...._core.errors import HostError
from ...._core.host import Host
from ...systemd import processes
from ..inspect_parser import container_in
from ..model import KEPT_ASIDE, UNCONFINED, Container, Live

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
    found = container_in(described, "bridge")
    # The API does not show the saved profile, and a stopped container has no process to ask.
    saved = json.loads(host.read(f"{data_root}/containers/{found.id}/config.v2.json") or "{}")
    return replace(
        found,
        saved_as_unconfined=saved.get("SeccompProfile") == UNCONFINED,
        processes=processes.of_container(host, found.pid, found.id, found.name),
        resolver="127.0.0.11",
    )
