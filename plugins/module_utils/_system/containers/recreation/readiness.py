"""Whether a container is ready for those that depend on it."""

from __future__ import annotations

import time
from typing import Sequence

from ...._core.errors import VerificationError
from ...._core.host import Host
from .. import register, sockets
from ..engine import Client
from ..model import Container, State

LISTENS, HEALTHY = "listen on a port", "pass its health check"
# A database may replay its log first.
_PATIENCE_SECONDS = 300


def state_of(client: Client) -> State:
    state: State = next(one for one in register.ENGINES if one.name == client.name).observe(client.host)
    return state


def signs_of(host: Host, container: Container) -> list[str]:
    inside = sockets.of_container(host, container)
    listens = inside is not None and any(one.protocol == "tcp" and not one.is_local for one in inside.listeners)
    return [*[LISTENS] * listens, *[HEALTHY] * container.is_healthy]


def wait_for(client: Client, name: str, signs: Sequence[str]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while signs:
        live = state_of(client).live
        found = [one for one in live.containers if one.name == name and one.pid] if live else []
        signs = [sign for sign in signs if not found or sign not in signs_of(client.host, found[0])]
        if signs and (not found or time.monotonic() > deadline):
            raise VerificationError(
                f"The container {name} does not {' or '.join(signs)}, as it did before. "
                f"See '{client.name} logs {name}'."
            )
        time.sleep(0.2 if signs else 0)
