"""Docker, as a container engine."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, Sequence

from ...._core.host import Host
from ..engine import Engine
from . import daemon, networks, restart, stored
from .profile_plan import ProfileSetting

if TYPE_CHECKING:
    from ..client import Client

_LIVENESS = shlex.quote("Id={{.Name}}\nActiveState={{.State.Status}}\nInvocationID={{.State.StartedAt}}\n")


def _connect(host: Host) -> Client:
    from .client import DockerClient

    return DockerClient(host, daemon.socket_of(host))


def _liveness(containers: Sequence[str]) -> str:
    # Its socket would wake a stopped Docker, and would keep a rollback waiting for one that does not start.
    inspect = f"timeout 60 docker container inspect -f {_LIVENESS} -- {shlex.join(containers)}"
    return f"systemctl is-active --quiet {daemon.UNIT} && {inspect}"


ENGINE = Engine(
    name=daemon.Daemon.name,
    program=daemon.PROGRAM,
    observe=daemon.observe,
    networking=networks.observe,
    stored=stored.observe,
    default_profile=ProfileSetting,
    connect=_connect,
    liveness=_liveness,
    guarded=restart.GUARDED,
    objections=restart.objections,
)
