"""Reads Docker's daemon. One that is stopped is never woken through its socket."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass, field
from typing import Any, Mapping

from ...._core import journal
from ...._core.errors import Refusal
from ...._core.host import Host
from ...systemd import processes, units
from ..model import State
from . import cli, flags, settings

UNIT, PROGRAM, PROXY = "docker.service", "dockerd", "docker-proxy"
# The journal's kind for the texts that the file has had.
EARLIER_TEXTS = "docker file"
_DEFAULT_PATH = "/etc/docker/daemon.json"
_DEFAULT_SOCKET = "unix:///var/run/docker.sock"


@dataclass(frozen=True)
class Daemon(State):
    name = "docker"
    service = UNIT
    absence = (
        "This host has no Podman, and no docker.service with dockerd. Rootless Docker and snaps are not supported."
    )
    default_network = "bridge"
    owners_chains = ("DOCKER-USER",)
    proxies = (PROXY,)

    # Those of the running process and those of its next start.
    flags: dict[str, list[str]] = field(default_factory=dict)
    path: str = _DEFAULT_PATH
    text: str | None = None
    # What `dockerd --validate` has against the file.
    complaint: str | None = None
    # The file before any switch changed it, so that it comes back in whichever order they are undone.
    earlier_texts: list[str | None] = field(default_factory=list)
    socket: str = _DEFAULT_SOCKET
    # Whether a flag turns live-restore on at its next start.
    starts_with_live_restore: bool = False
    # Tells this run of it from any other.
    identity: str | None = None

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


def observe(host: Host) -> Daemon:
    unit = _unit(host)
    if not unit.loaded:
        return Daemon(unit, text=host.read(_DEFAULT_PATH))
    shown = host.run(["systemctl", "show", f"--property={flags.PROPERTIES}", UNIT])
    next_start = flags.of_unit(shown, [host.read(path) or "" for path in flags.environment_files(shown)])
    running = _running_flags(host, unit)
    all_flags = {**running, **flags.parse(next_start)}
    path = all_flags.get("config-file", [_DEFAULT_PATH])[-1]
    text, version = host.read(path), version_in(host.run([PROGRAM, "--version"]))
    socket = _socket(running, text, path)
    process = processes.read(host, int(unit.properties["MainPID"]), host.now().boot_id)
    can_check = text is not None and version >= (23,)
    check = host.attempt([PROGRAM, "--validate", f"--config-file={path}"]) if can_check else None
    return Daemon(
        unit=unit,
        version=version,
        flags=all_flags,
        path=path,
        text=text,
        complaint=check.stderr.strip()[-500:] if check and check.status else None,
        earlier_texts=[
            one for dummy, record in journal.readable(host) for one in record.things(EARLIER_TEXTS).get(path, [])
        ],
        socket=socket,
        live=cli.live(host, socket) if _is_up(unit) else None,
        starts_with_live_restore=flags.parse(next_start).get("live-restore", ["false"])[-1] != "false",
        identity=f"{process.started.boot_id} {process.started.seconds_since_boot} {process.pid}" if process else None,
    )


def socket_of(host: Host) -> str:
    """Where it answers, for a caller that needs to know nothing else."""
    unit = _unit(host)
    Daemon(unit).require_running(_is_up(unit))
    running = _running_flags(host, unit)
    path = running.get("config-file", [_DEFAULT_PATH])[-1]
    return _socket(running, host.read(path), path)


def version_in(text: str) -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else ()


def _unit(host: Host) -> units.Unit:
    if not host.has(PROGRAM):
        return units.Unit({})
    return units.show(host, [UNIT], ["MainPID", "SubState", "NRestarts", "Result"])[0]


def _is_up(unit: units.Unit) -> bool:
    return unit.properties.get("ActiveState") in ("active", "reloading")


def _running_flags(host: Host, unit: units.Unit) -> dict[str, list[str]]:
    return flags.parse((host.read(f"/proc/{unit.properties['MainPID']}/cmdline") or "").split("\0")[:-1])


def _socket(running: Mapping[str, list[str]], text: str | None, path: str) -> str:
    hosts = running.get("host", [])
    with contextlib.suppress(Refusal):
        hosts = hosts or settings.parse(text, path).get("hosts") or []
    sockets = [one for one in hosts if str(one).startswith("unix:///")]
    return sockets[0] if sockets else _DEFAULT_SOCKET
