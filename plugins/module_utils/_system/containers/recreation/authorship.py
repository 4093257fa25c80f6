"""Notes which containers are our work. The undo of a move answers for those, and keeps what their owner deploys."""

from __future__ import annotations

from dataclasses import replace

from ...._core.journal import Journal
from ..docker.exposure import CONTAINERS, MOVER, RECREATED, UNDER_WAY
from .api import Docker


def begin(docker: Docker, name: str) -> None:
    """Before the tasks, so that it holds for a killed run too."""
    if name in Journal(docker.host, MOVER).load().things(CONTAINERS):
        _note(docker, name, UNDER_WAY)


def end(docker: Docker, name: str) -> None:
    if Journal(docker.host, MOVER).load().things(RECREATED).get(name) == UNDER_WAY and (left := docker.container(name)):
        _note(docker, name, left["Id"])


def _note(docker: Docker, name: str, value: str) -> None:
    journal = Journal(docker.host, MOVER)
    record = journal.load()
    journal.save(replace(record, found={**record.found, RECREATED: {**record.things(RECREATED), name: value}}))
