"""Performs the operations of a trial, and takes them back. A switch with live operations of its own extends it."""

from __future__ import annotations

from .._core.errors import VerificationError
from .._core.host import Host
from .._core.plan import Operation, Run, SetFile, SetValue


class Interference(VerificationError):
    """The operation found something else than the plan had read, and did nothing."""


class Performer:
    def __init__(self, host: Host, folder: str) -> None:
        self._host = host
        self._folder = folder
        # What the user must know about the operations that were performed.
        self.remarks: list[str] = []

    def prepare_undo(self, operation: Operation, rehearse: bool) -> None:
        """Afterwards the undo needs no room on any disk."""

    def perform(self, operation: Operation) -> None:
        if isinstance(operation, SetFile):
            self._set_file(operation.path, operation.after)
        elif isinstance(operation, SetValue):
            self._host.set_value(operation.path, operation.after)
        elif isinstance(operation, Run):
            self._host.run(operation.argv, operation.stdin)

    def undo(self, operation: Operation) -> list[str]:
        """Returns what the user must know about changes that others made meanwhile."""
        if isinstance(operation, SetFile):
            self._set_file(operation.path, operation.before)
        elif isinstance(operation, SetValue) and (self._host.read(operation.path) or "").strip() != operation.before:
            self._host.set_value(operation.path, operation.before)
        return []

    def _set_file(self, path: str, content: str | None) -> None:
        if content is None:
            self._host.remove(path)
        elif content != self._host.read(path):
            self._host.write(path, content)
