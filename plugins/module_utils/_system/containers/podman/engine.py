"""Podman, run by root, as a container engine."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, Any, Sequence

from ...._core.deferred import deferred
from ...._core.errors import Refusal
from ...._core.host import Host
from ...._core.plan import Plan, Request
from ...._core.record import Record
from ..engine import Client, Engine
from ..model import BUILTIN, Network, Networking, State
from . import cli

if TYPE_CHECKING:
    from . import rootless, state
else:
    rootless, state = deferred(__name__, "rootless", "state")

_LIVENESS = shlex.quote("Id={{.Name}}\nActiveState={{.State.Status}}\nInvocationID={{.State.StartedAt}}\n")


class _NoDefault:
    """A container takes its profile as it is made, so another default would reach none that exists."""

    def __init__(self, found: State) -> None:
        self._title = found.title

    def without_ours(self, record: Record) -> str:
        return BUILTIN

    def change(self, plan: Plan, record: Record, profile: str) -> None:
        raise Refusal(f"{self._title}'s default profile is not switched. Name its containers in containers instead.")

    def take_back(self, plan: Plan, record: Record) -> None:
        """Nothing was changed."""

    def bring_into_effect(self, plan: Plan, request: Request, may_refuse: bool) -> None:
        """Nothing was changed."""


def _networking(host: Host, found: State) -> Networking:
    backend = (
        host.run([*cli.COMMAND, "info", "--format={{.Host.NetworkBackend}}"]).strip() if cli.is_in_use(host) else ""
    )
    return Networking({one["name"]: _network(one, backend) for one in cli.described(host, "network")})


def _network(described: dict[str, Any], backend: str) -> Network:
    """The rules of CNI, its older back end, cannot be told from the owner's."""
    return Network(
        described["driver"] if backend == "netavark" else backend,
        described.get("network_interface", ""),
        described["internal"],
        subnets=tuple(one["subnet"] for one in described.get("subnets") or []),
    )


def _connect(host: Host) -> Client:
    from .client import PodmanClient

    return PodmanClient(host)


def _liveness(containers: Sequence[str]) -> str:
    inspect = f"{shlex.join(cli.COMMAND)} container inspect -f {_LIVENESS} -- {shlex.join(containers)}"
    return f"test -e {cli.ALIVE} && {inspect}"


ENGINE = Engine(
    name=cli.PROGRAM,
    program=cli.PROGRAM,
    observe=state.observe,
    networking=_networking,
    stored=lambda *_: None,
    default_profile=_NoDefault,
    connect=_connect,
    liveness=_liveness,
    units=state.units_of_running,
    rootless=rootless.observe,
)
