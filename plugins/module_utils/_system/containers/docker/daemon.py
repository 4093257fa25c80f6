"""Reads Docker's daemon. One that is stopped is never woken through its socket."""

from __future__ import annotations

import contextlib
import json
import re
from dataclasses import dataclass, field
from typing import Any, Mapping

from ...._core import journal
from ...._core.errors import HostError, HotpathError, Refusal
from ...._core.host import Host
from ...systemd import units
from . import containers, flags, settings
from .containers import Container

UNIT = "docker.service"
# The journal's kind for the texts that the file has had.
EARLIER_TEXTS = "docker file"
NOT_CHECKED = "Docker is not running, so its containers were not checked. Start it, and run this again."
_DEFAULT_PATH = "/etc/docker/daemon.json"
_DEFAULT_SOCKET = "unix:///var/run/docker.sock"


@dataclass(frozen=True)
class Live:
    """What the running daemon says of itself, which can differ from its file."""

    seccomp_profile: str | None
    live_restore: bool
    containers: list[Container]
    socket: str = _DEFAULT_SOCKET


@dataclass(frozen=True)
class Daemon:
    unit: units.Unit
    # Of the program on disk, which the next start runs.
    version: tuple[int, ...] = ()
    # Those of the running process and those of its next start.
    flags: dict[str, list[str]] = field(default_factory=dict)
    path: str = _DEFAULT_PATH
    text: str | None = None
    # What `dockerd --validate` has against the file.
    complaint: str | None = None
    # The file before any switch changed it, so that it comes back in whichever order they are undone.
    earlier_texts: list[str | None] = field(default_factory=list)
    # None unless it runs.
    live: Live | None = None
    # Whether a flag turns live-restore on at its next start.
    starts_with_live_restore: bool = False

    @property
    def installed(self) -> bool:
        return self.unit.loaded

    @property
    def broken(self) -> bool:
        """Failed, or at any point of systemd's attempts to start it again. An ordinary start or stop is neither."""
        shown = self.unit.properties
        if shown.get("ActiveState") == "activating":
            return shown.get("SubState") == "auto-restart" or shown.get("NRestarts", "0") != "0"
        return self.unit.failed or (shown.get("ActiveState") == "deactivating" and shown.get("Result") != "success")

    @property
    def settings(self) -> dict[str, Any]:
        """Raises Refusal for a file that is not valid."""
        return settings.parse(self.text, self.path)

    def setting(self, name: str, default: Any) -> Any:
        """From a flag or from the file."""
        if name not in self.flags:
            return self.settings.get(name, default)
        value = self.flags[name][-1]
        return {"": True, "true": True, "1": True, "false": False, "0": False}.get(value.lower(), value)

    @property
    def keeps_containers(self) -> bool:
        """Whether they outlive a restart, for which both daemons need live-restore."""
        keeps = self.settings.get("live-restore") or self.starts_with_live_restore
        return bool(self.live and self.live.live_restore and keeps)

    @property
    def stopped_by_restart(self) -> list[str]:
        """The running containers that would not come back."""
        if self.live is None or self.keeps_containers:
            return []
        lasting = ("always", "unless-stopped")
        return [one.name for one in self.live.containers if one.running and one.restart_policy not in lasting]


def observe(host: Host) -> Daemon:
    (unit,) = units.show(host, [UNIT], ["MainPID", "SubState", "NRestarts", "Result"])
    if not unit.loaded or not host.has("dockerd"):
        return Daemon(units.Unit({**unit.properties, "LoadState": "not-found"}), text=host.read(_DEFAULT_PATH))
    shown = host.run(["systemctl", "show", f"--property={flags.PROPERTIES}", UNIT])
    next_start = flags.of_unit(shown, [host.read(path) or "" for path in flags.environment_files(shown)])
    running = (host.read(f"/proc/{unit.properties['MainPID']}/cmdline") or "").split("\0")[:-1]
    all_flags = {**flags.parse(running), **flags.parse(next_start)}
    path = all_flags.get("config-file", [_DEFAULT_PATH])[-1]
    text, version = host.read(path), version_in(host.run(["dockerd", "--version"]))
    up = unit.properties["ActiveState"] in ("active", "reloading")
    return Daemon(
        unit=unit,
        version=version,
        flags=all_flags,
        path=path,
        text=text,
        complaint=_complaint(host, path) if text is not None and version >= (23,) else None,
        earlier_texts=_earlier_texts(host, path),
        live=_ask(host, _socket(flags.parse(running), text, path)) if up else None,
        starts_with_live_restore=flags.parse(next_start).get("live-restore", ["false"])[-1] != "false",
    )


def socket_of(host: Host) -> str:
    """Where it answers, for a caller that needs to know nothing else."""
    (unit,) = units.show(host, [UNIT], ["MainPID"])
    require_running(unit.loaded, unit.properties["ActiveState"] in ("active", "reloading"))
    running = flags.parse((host.read(f"/proc/{unit.properties['MainPID']}/cmdline") or "").split("\0")[:-1])
    path = running.get("config-file", [_DEFAULT_PATH])[-1]
    return _socket(running, host.read(path), path)


def require_running(is_installed: bool, is_running: bool) -> None:
    if not is_installed:
        raise Refusal(
            "This host has no docker.service with dockerd. Rootless Docker, snaps and Podman are not supported."
        )
    if not is_running:
        raise Refusal("Docker is not running, and this check will not start it. Start it, and run this again.")


def version_in(text: str) -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else ()


def _complaint(host: Host, path: str) -> str | None:
    output = host.attempt(["dockerd", "--validate", f"--config-file={path}"])
    return None if output.status == 0 else output.stderr.strip()[-500:]


def _earlier_texts(host: Host, path: str) -> list[str | None]:
    texts = []
    for name in host.names_in(journal.DIRECTORY):
        # Another switch's damaged journal is that switch's to report.
        with contextlib.suppress(HotpathError):
            if name.endswith(".json"):
                texts += journal.Journal(host, name[: -len(".json")]).load().things(EARLIER_TEXTS).get(path, [])
    return texts


def _socket(running: Mapping[str, list[str]], text: str | None, path: str) -> str:
    hosts = running.get("host", [])
    with contextlib.suppress(Refusal):
        hosts = hosts or settings.parse(text, path).get("hosts") or []
    sockets = [one for one in hosts if str(one).startswith("unix:///")]
    return sockets[0] if sockets else _DEFAULT_SOCKET


def client(socket: str) -> list[str]:
    # Named, because root's context or DOCKER_HOST may point at another machine.
    return ["timeout", "60", "docker", f"--host={socket}"]


def _ask(host: Host, socket: str) -> Live:
    docker = client(socket)
    info = json.loads(host.run([*docker, "info", "--format={{json .}}"]))
    if info.get("ServerErrors"):
        raise HostError(f"Docker runs, but does not answer on {socket}: {' '.join(info['ServerErrors'])}")
    prefix = "name=seccomp,profile="
    profiles = [option[len(prefix) :] for option in info["SecurityOptions"] or [] if option.startswith(prefix)]
    found = containers.observe(host, docker, info["DockerRootDir"])
    return Live(profiles[0] if profiles else None, info["LiveRestoreEnabled"], found, socket)
