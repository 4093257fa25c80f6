"""Starts a job on a host, and resumes it after the user's tasks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.errors import HostError
from .._ansible.remote import Remote
from .._ansible.replay import Pause, Replay
from .._ansible.scratch import Scratch
from .._codec import plain
from .target import Target

# It takes a Target, and gives the task's result.
# It holds all that it reads of the variables, which the user's tasks may change.
Job = Callable[[Any], dict[str, Any]]


@dataclass
class _Started:
    job: Job
    kind: type[Target]
    answers: list[tuple[str, Any]] = field(default_factory=list)


# The latest last: the user's tasks may use our roles too.
_PAUSED = Scratch[list[_Started]]("paused-jobs")


def start(job: Job, remote: Remote, host: str, kind: type[Target] = Target) -> dict[str, Any]:
    return _run(_Started(job, kind), remote, host)


def note_failure(cause: str, host: str) -> None:
    paused = _PAUSED.require(host)
    Replay(paused[-1].answers).fail_pause(HostError(cause))
    _PAUSED.put(paused, host)


def resume(remote: Remote, host: str) -> dict[str, Any]:
    *earlier, latest = _PAUSED.require(host)
    _PAUSED.put(earlier, host)
    return _run(latest, remote, host)


def _run(started: _Started, remote: Remote, host: str) -> dict[str, Any]:
    replay = Replay(started.answers)
    try:
        result = started.job(started.kind(remote, replay))
    except Pause as pause:
        _PAUSED.put([*(_PAUSED.get(host) or []), started], host)
        return {"paused_for": plain(pause.tasks)}
    replay.require_finished()
    return result
