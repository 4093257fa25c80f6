"""Finds the engine that has a container."""

from __future__ import annotations

from ...._core import journal
from ...._core.errors import HotpathError
from ...._core.host import Host
from .. import register
from ..engine import Client
from ..model import CONTAINERS, SPARE


def connect(host: Host, name: str) -> Client:
    """To the engine that has this container. It counts as gone only where every engine has answered."""
    others, errors = [], []
    journalled = [record.things(CONTAINERS).get(name, {}).get("engine") for dummy, record in journal.readable(host)]
    engines = register.installed(host)
    for engine in [one for one in engines if one.name in journalled] or engines:
        try:
            client = engine.connect(host)
        except HotpathError as error:
            errors.append(error)
            continue
        if client.find(name) or client.find(name + SPARE):
            return client
        others.append(client)
    if errors:
        raise errors[0]
    return others[0]
