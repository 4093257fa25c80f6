"""Performs the steps of a trial, and takes them back. A switch with live steps of its own extends it."""

from __future__ import annotations

from ..errors import VerificationError
from ..host import Host
from ..plan import Run, SetFile, SetValue, Step


class Interference(VerificationError):
    """The step found something else than the plan had read, and did nothing."""


class Performer:
    def __init__(self, host: Host, folder: str) -> None:
        self._host = host
        self._folder = folder

    def prepare_undo(self, step: Step, rehearse: bool) -> None:
        """Afterwards the undo needs no room on any disk."""

    def perform(self, step: Step) -> None:
        if isinstance(step, SetFile):
            self._set_file(step.path, step.after)
        elif isinstance(step, SetValue):
            self._host.set_value(step.path, step.after)
        elif isinstance(step, Run):
            self._host.run(step.argv, step.stdin)

    def undo(self, step: Step) -> list[str]:
        """Returns what the user must know about changes that others made meanwhile."""
        if isinstance(step, SetFile):
            self._set_file(step.path, step.before)
        elif isinstance(step, SetValue) and (self._host.read(step.path) or "").strip() != step.before:
            self._host.set_value(step.path, step.before)
        return []

    def _set_file(self, path: str, content: str | None) -> None:
        if content is None:
            self._host.remove(path)
        elif content != self._host.read(path):
            self._host.write(path, content)
