"""Docker, as a container engine."""

from __future__ import annotations

import json
import shlex
from typing import Any, Sequence

from ...._core.errors import HotpathError
from ...._core.host import Host
from ...._core.plan import Request
from ...._core.record import Record
from ...systemd import units
from ..engine import Client, Engine
from ..model import UNCONFINED, Container, Live, Network, Networking
from . import cli, config_plan, daemon
from .daemon import UNIT, Daemon

_BRIDGE_OPTION = "com.docker.network.bridge."
_LIVENESS = shlex.quote("Id={{.Name}}\nActiveState={{.State.Status}}\nInvocationID={{.State.StartedAt}}\n")
_TIES = ("Requires", "BindsTo", "PartOf")


def _networking(host: Host, found: Daemon) -> Networking:
    networks = {one["Name"]: _network(one) for one in cli.described(host, found.socket, "network")}
    has_bridge = "bridge" in networks and found.settings.get("bridge") != "none"
    return Networking(networks, has_bridge, bool(found.settings.get("userns-remap") or "userns-remap" in found.flags))


def _network(described: dict[str, Any]) -> Network:
    options = described.get("Options") or {}
    is_off = {key for key, value in options.items() if value.lower() in ("false", "f", "0")}
    return Network(
        described["Driver"],
        options.get(f"{_BRIDGE_OPTION}name") or f"br-{described['Id'][:12]}",
        bool(described.get("Internal")),
        f"{_BRIDGE_OPTION}enable_ip_masquerade" not in is_off,
        tuple(one["Subnet"] for one in (described.get("IPAM") or {}).get("Config") or [] if one.get("Subnet")),
        f"{_BRIDGE_OPTION}enable_icc" in is_off,
    )


def _stored(host: Host, found: Daemon) -> Live | None:
    """Asking its socket would start it. None where the files are not where, or as, they are expected."""
    try:
        folder = f"{found.setting('data-root', '/var/lib/docker')}/containers"
        # With remapped users, they lie in a folder of that user's.
        if found.setting("userns-remap", "") or not host.exists(folder):
            return None
        containers = [_stored_container(host, f"{folder}/{name}") for name in host.names_in(folder)]
        return Live(config_plan.ProfileSetting(found).without_ours(Record()), False, containers)
    except (HotpathError, ValueError, KeyError, TypeError):
        return None


def _stored_container(host: Host, folder: str) -> Container:
    saved, given = (json.loads(host.read(f"{folder}/{name}.json") or "") for name in ("config.v2", "hostconfig"))
    return Container(
        name=saved["Name"].lstrip("/"),
        id=saved["ID"],
        running=False,
        privileged=given["Privileged"],
        security_opts=given["SecurityOpt"] or [],
        saved_as_unconfined=saved["SeccompProfile"] == UNCONFINED,
    )


def _connect(host: Host) -> Client:
    from .client import DockerClient

    return DockerClient(host, daemon.socket_of(host))


def _liveness(containers: Sequence[str]) -> str:
    # Its socket would wake a stopped Docker, and would keep a rollback waiting for one that does not start.
    inspect = f"timeout 60 docker container inspect -f {_LIVENESS} -- {shlex.join(containers)}"
    return f"systemctl is-active --quiet {UNIT} && {inspect}"


def _objections(host: Host, services: Sequence[str], request: Request) -> dict[str, str]:
    """By each of these services that must not be restarted now, the reason. It is asked just before every restart."""
    (unit,) = units.show(host, [UNIT], _TIES)
    tied = [UNIT, *(name for tie in _TIES for name in unit.properties.get(tie, "").split())]
    reaching = [name for name in services if name in tied]
    if not reaching:
        return {}
    try:
        _require_harmless(host, request)
    except HotpathError as error:
        return dict.fromkeys(reaching, str(error))
    return {}


def _require_harmless(host: Host, request: Request) -> None:
    try:
        found = daemon.observe(host)
    except HotpathError as error:
        cause = f"It is unknown which containers a restart of Docker would stop: {error}"
        request.require_accepted(config_plan.RESTART_RISK, cause)
        return
    if found.live:
        config_plan.require_harmless_restart(found, request, found.settings)


ENGINE = Engine(
    name=Daemon.name,
    program=daemon.PROGRAM,
    observe=daemon.observe,
    networking=_networking,
    stored=_stored,
    default_profile=config_plan.ProfileSetting,
    connect=_connect,
    liveness=_liveness,
    # A restart of the second stops Docker too, where its unit is tied to it.
    guarded=(UNIT, "containerd.service"),
    objections=_objections,
)
