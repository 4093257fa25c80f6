"""Performs an operation, for the lifecycle and for the revert timer. Only the timer takes one back."""

from __future__ import annotations

from dataclasses import replace

from .errors import VerificationError
from .host import Host
from .plan import GenerateFile, LiveChange, Operation, Run, SetFile


class Interference(VerificationError):
    """The operation found something else than the plan had read, and did nothing."""


def perform(host: Host, operation: Operation) -> None:
    if isinstance(operation, LiveChange):
        raise AssertionError(f"Only its switch's performer can {operation.purpose}.")
    if isinstance(operation, Run):
        host.run(operation.argv, operation.stdin)
    elif isinstance(operation, GenerateFile):
        host.write(target_of(host, operation), operation.content(host))
    elif isinstance(operation, SetFile) and operation.after is not None:
        host.write(target_of(host, operation), operation.after)
    elif isinstance(operation, SetFile):
        host.remove(operation.path)


def target_of(host: Host, operation: SetFile | GenerateFile) -> str:
    """A link in the place of our own file is replaced. A shared file is edited where its link leads."""
    is_ours = isinstance(operation, SetFile) and operation.ours
    return operation.path if is_ours else host.resolve(operation.path)


class Performer:
    """A switch with a timer extends it with its own kinds of LiveChange."""

    def __init__(self, host: Host, folder: str) -> None:
        self._host = host
        self._folder = folder
        # What the user must know about the operations that were performed.
        self.remarks: list[str] = []

    def prepare_undo(self, operation: Operation, rehearse: bool) -> None:
        """Afterwards the undo needs no room on any disk."""

    def perform(self, operation: Operation) -> None:
        perform(self._host, operation)

    def undo(self, operation: Operation) -> list[str]:
        """Returns what the user must know about changes that others made meanwhile."""
        if isinstance(operation, SetFile) and self._host.read(operation.path) != operation.before:
            perform(self._host, replace(operation, after=operation.before))
        return []
