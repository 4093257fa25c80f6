"""Lets a job pause for tasks that only Ansible can run, such as the user's own, and still read as straight code.

A job that pauses is run again from its start. Each call that it had made then gets its recorded answer, and it
must make the same calls in the same order.
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from ...module_utils._core.errors import HotpathError
from ...module_utils._system.containers.recipe import Recipe

Returned = TypeVar("Returned")


@dataclass(frozen=True)
class UserTasks:
    file: str
    # Ansible drops a host that it cannot reach, and runs no rescue. Where we verify the work, we go on instead.
    is_verified: bool = False
    container: Recipe = field(default_factory=lambda: Recipe(""))


class Pause(BaseException):
    def __init__(self, tasks: UserTasks) -> None:
        self.tasks = tasks


class Diverged(Exception):
    """A fault of ours. Not a HotpathError, on which a job would roll back, by answers that are not its calls'."""


class Replay:
    """One run of a job. It adds to the answers, each with the name of its call."""

    def __init__(self, answers: list[tuple[str, Any]]) -> None:
        self._answers = answers
        self._position = 0
        self._parent = os.getppid()

    def once(self, call: Callable[[], Returned], name: str = "") -> Returned:
        """Whatever reads or changes anything outside the job goes through here. By default, its place names it."""
        name = name or _place_of(call)
        if self._position == len(self._answers):
            # A worker can outlive a run that was killed, and would then work against the next one.
            if os.getppid() != self._parent:
                raise SystemExit(1)
            try:
                self._answers.append((name, call()))
            except HotpathError as error:
                self._answers.append((name, error))
        recorded, answer = self._answers[self._position]
        if recorded != name:
            raise Diverged(f"After its pause, a job called {name} where it had called {recorded}.")
        self._position += 1
        if isinstance(answer, HotpathError):
            raise answer
        return cast(Returned, answer)

    def pause_for(self, tasks: UserTasks) -> None:
        name = f"{tasks.file} {tasks.container.name}"

        def pause() -> None:
            self._answers.append((name, None))
            raise Pause(tasks)

        self.once(pause, name)

    def fail_pause(self, error: HotpathError) -> None:
        """The user's tasks have failed. The job hears of it where it paused."""
        self._answers[-1] = (self._answers[-1][0], error)

    def require_finished(self) -> None:
        if self._position < len(self._answers):
            raise Diverged(f"After its pause, a job ended where it had called {self._answers[self._position][0]}.")


def _place_of(call: Any) -> str:
    """The line tells one function's lambdas apart."""
    return f"{call.__qualname__}:{call.__code__.co_firstlineno}" if inspect.isfunction(call) else call.__qualname__
