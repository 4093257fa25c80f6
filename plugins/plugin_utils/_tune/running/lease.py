"""The controller's side of the leases: it takes them, and renews each in time and never for too long."""

from __future__ import annotations

import contextlib
import functools
import shlex
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast

from ....module_utils._core.errors import HotpathError, Refusal, Unreachable
from ....module_utils._core.lease import END_COMMAND, LAPSED, LOST, PATH, Lease, decode
from ....module_utils._core.machine import DRAINED
from ....module_utils._core.tenancy import term_script
from ..._ansible.limits import answering
from ..._ansible.replay import UserTasks
from ..._ansible.scratch import Scratch
from ..._change.target import Target, recorded
from . import runner, session

# A term ends so long after the load or reboot should. The rest of five minutes is for the host to notice, and to act.
SPARE_SECONDS = 270
# So every call has the difference to end in, and most calls need no renewal.
_RENEW_AFTER_SECONDS = 60
# The host itself refuses a switch without the lease, but cannot refuse these calls.
_DISTURBING = ("restart", "reboot", "run_tasks")
# So many retries of a check fit any term.
_RETRIES_AT_ONCE = 15
_SHORT_SECONDS = 30
# The host may first have to put back a long firewall.
_LONG_SECONDS = 400
RENEW_TASKS = str(Path(__file__).resolve().parents[4] / "playbooks/tasks/tune_renew.yml")


class CanaryTarget(Target):
    """What a tuning can do to its canary, beyond what any job can."""

    def lease_found(self) -> Lease | None:
        """One that has not lapsed."""
        text = self._shell(f"test -e {LAPSED} || cat {PATH} 2>/dev/null; true", _SHORT_SECONDS)
        return decode(text) if text.strip() else None

    def may_be_drained(self) -> bool:
        try:
            return "drained" in self._shell(f"test ! -e {DRAINED} || echo drained", _SHORT_SECONDS)
        except Unreachable:
            # It may still be in the reboot of an interrupted run.
            return True

    def take_lease(self, run: str, terms: dict[str, Any]) -> dict[str, Any]:
        return self._module({"job": "take", "arguments": {"run": run, **terms}})

    def release_lease(self, run: str) -> None:
        self._module({"job": "release", "arguments": {"run": run}})

    def renew_lease(self, run: str, seconds: int) -> bool:
        """False where the run holds it no more."""
        renewal = f"if test ! -e {LAPSED} && {_held_by(run)}; then {term_script(seconds)} && echo renewed; fi"
        return "renewed" in self._shell(renewal, _SHORT_SECONDS)

    def end_lease(self, run: str) -> None:
        self._shell(f"if {_held_by(run)}; then {END_COMMAND}; fi", _LONG_SECONDS)

    @recorded
    def _shell(self, script: str, seconds: int) -> str:
        with answering(seconds):
            return self._remote.shell(script)

    @recorded
    def _module(self, arguments: dict[str, Any]) -> dict[str, Any]:
        with answering(_LONG_SECONDS):
            return self._remote.require(self._remote.module("_lease", arguments))


@dataclass(frozen=True)
class Hold:
    """What this run knows of one canary."""

    # By the controller's date, which counts on while it is suspended.
    until: float
    # Where it is released, what is switched stays. Where it is lost or ended, the host puts that back.
    state: Literal["held", "lost", "ended", "released"] = "held"

    def fits(self, seconds: float, now: float) -> bool:
        """For work of that length which begins now."""
        return SPARE_SECONDS - _RENEW_AFTER_SECONDS <= self.until - now - seconds <= SPARE_SECONDS


HOLDS = Scratch[Hold]("holds")
RUN = Scratch[str]("run")
# The length of the work that the other canaries are about to wait for.
_AWAITED = Scratch[float]("awaited")


def held() -> list[str]:
    return sorted(name for name in HOLDS.hosts() if HOLDS.require(name).state == "held")


def require_resumable(found: Lease, tuning: str | None) -> None:
    if found.tuning != tuning or runner.is_alive(found.process) is not False:
        raise Refusal(found.notice)


def take(target: CanaryTarget, canary: str, tuning: str) -> dict[str, Any]:
    """Returns what the host has said."""
    run, found = RUN.require(), target.lease_found()
    if found and found.run != run:
        target.once(lambda: require_resumable(found, tuning))
    holder, process = target.once(lambda: (runner.description(session.now()), runner.ours()))
    terms = {"tuning": tuning, "holder": holder, "process": process, "replaces": found.run if found else ""}
    answer = target.take_lease(run, {**terms, "seconds": SPARE_SECONDS})
    target.once(lambda: HOLDS.put(Hold(time.time() + SPARE_SECONDS), canary))
    return answer


def has_run_out(target: CanaryTarget, canary: str) -> bool:
    """By time alone. One that someone has ended by hand must not be taken again."""
    return target.once(lambda: HOLDS.require(canary).until - time.time() < _RENEW_AFTER_SECONDS)


def renew(target: CanaryTarget, canary: str, seconds: float = 0) -> None:
    """Of a canary that does not answer, the next call tells. Until then, its lease runs down."""
    hold, term = target.once(lambda: HOLDS.require(canary)), int(seconds + SPARE_SECONDS)
    began = target.once(time.time)
    try:
        hold = Hold(began + term) if target.renew_lease(RUN.require(), term) else replace(hold, state="lost")
    except HotpathError:
        hold = hold if began < hold.until else replace(hold, state="lost")
    target.once(lambda: HOLDS.put(hold, canary))


def renew_waiting(target: CanaryTarget, canary: str) -> None:
    if canary in _due(seconds := _AWAITED.require()):
        renew(target, canary, seconds)


def require_held(target: CanaryTarget, canary: str) -> None:
    if target.once(lambda: HOLDS.require(canary)).state != "held":
        raise Refusal(LOST)


def cover(target: CanaryTarget, canary: str, seconds: float = 0) -> None:
    """Before work of that length on the canary, makes the leases of all canaries fit it."""
    due = target.once(lambda: _due(seconds))
    if set(due) - {canary}:
        target.once(lambda: _AWAITED.put(seconds))
        with contextlib.suppress(HotpathError):
            target.run_tasks(UserTasks(RENEW_TASKS))
    if canary in due:
        renew(target, canary, seconds)


def release(target: CanaryTarget, canary: str) -> None:
    target.release_lease(RUN.require())
    target.once(lambda: HOLDS.put(Hold(0, "released"), canary))


def end(target: CanaryTarget, canary: str) -> None:
    """Has the host put back what this run could not. One that does not answer does so when the lease lapses."""
    with contextlib.suppress(HotpathError):
        target.end_lease(RUN.require())
        target.once(lambda: HOLDS.put(Hold(0, "ended"), canary))


def _held_by(run: str) -> str:
    return f"grep -qsF {shlex.quote(run)} {PATH}"


def _due(seconds: float) -> list[str]:
    return [name for name in held() if not HOLDS.require(name).fits(seconds, time.time())]


class _Covered:
    """A target that keeps the leases fitting before each call that takes time."""

    def __init__(self, target: CanaryTarget, canary: str) -> None:
        self._target, self._canary, self._tasks_seconds = target, canary, session.ASKED.require(canary).tasks_seconds

    def __getattr__(self, name: str) -> Any:
        if name in ("health_fault", "port_fault"):
            return functools.partial(self._check, name)
        if name in (*_DISTURBING, "switch", "await_answer", "guard_containers"):
            return functools.partial(self._call, name)
        return getattr(self._target, name)

    def _check(self, name: str, subject: object, retries: int) -> Any:
        """In parts, so that a long wait for the service neither outlasts the term nor needs a longer one."""
        while (fault := self._call(name, subject, min(retries, _RETRIES_AT_ONCE))) and retries > _RETRIES_AT_ONCE:
            retries -= _RETRIES_AT_ONCE
        return fault

    def _call(self, name: str, *arguments: Any, **named: Any) -> Any:
        seconds = arguments[0] if name == "reboot" else self._tasks_seconds if name in _DISTURBING else 0
        cover(self._target, self._canary, seconds)
        if name in _DISTURBING:
            require_held(self._target, self._canary)
        return getattr(self._target, name)(*arguments, **named)


def covered(target: CanaryTarget, canary: str) -> CanaryTarget:
    return cast(CanaryTarget, _Covered(target, canary))
