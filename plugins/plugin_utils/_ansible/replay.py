"""Lets a job pause for tasks that only Ansible can run, such as the user's own, and still read as straight code.

A job that pauses is run again from its start. Each call that it had made then gets its recorded answer.
"""

from __future__ import annotations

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


class Replay:
    def __init__(self, answers: list[Any]) -> None:
        self.answers = answers
        self._position = 0
        self._parent = os.getppid()

    def once(self, call: Callable[[], Returned]) -> Returned:
        """Whatever reads or changes anything outside the job goes through here."""
        if self._position == len(self.answers):
            # A worker can outlive a run that was killed, and would then work against the next one.
            if os.getppid() != self._parent:
                raise SystemExit(1)
            try:
                self.answers.append(call())
            except HotpathError as error:
                self.answers.append(error)
        answer = self.answers[self._position]
        self._position += 1
        if isinstance(answer, HotpathError):
            raise answer
        return cast(Returned, answer)

    def pause_for(self, tasks: UserTasks) -> None:
        """Whoever resumes the job adds the answer: None, or the error."""

        def pause() -> None:
            raise Pause(tasks)

        self.once(pause)
