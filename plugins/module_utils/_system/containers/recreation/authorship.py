"""Notes which containers are our work. The undo of a move answers for those, and keeps what their owner deploys."""

from __future__ import annotations

from dataclasses import replace

from ...._core import journal
from ...._core.host import Host
from ...._core.record import Record
from ..client import Client
from ..model import CONTAINERS, RECREATED, UNDER_WAY


def begin(host: Host, name: str) -> None:
    """Before the tasks, so that it holds for a killed run too."""
    for one, record in journal.readable(host):
        if "networks" in record.things(CONTAINERS).get(name, {}):
            one.save(_noting(record, name, UNDER_WAY))


def end(client: Client, name: str) -> None:
    for one, record in journal.readable(client.host):
        if record.things(RECREATED).get(name) == UNDER_WAY and (left := client.find(name)):
            one.save(_noting(record, name, left.id))


def _noting(record: Record, name: str, value: str) -> Record:
    return replace(record, found={**record.found, RECREATED: {**record.things(RECREATED), name: value}})
