"""Takes a canary out of service and back: for a whole tuning, or under live traffic for each of its turns."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ....module_utils._core.errors import HotpathError, Refusal, Unreachable, VerificationError, listed
from ..._ansible.replay import UserTasks
from ..._ansible.scratch import Scratch
from .. import scheduler
from ..designs.design import Move, Observation
from ..log.model import Failed
from . import lease
from .lease import CanaryTarget
from .session import ASKED
from .turn import Turn

# A canary that is out of service: True once this run has drained it, and False where it must be drained anew.
DRAINED = Scratch[bool]("drained")
REMARKS = Scratch[str]("custody-remarks")


def drain(target: CanaryTarget, canary: str) -> None:
    asked = ASKED.require(canary)
    if (asked.drain_tasks or asked.undrain_tasks) and not target.once(lambda: DRAINED.get(canary)):
        lease.renew(target, canary, asked.tasks_seconds)
        target.mark_drained(True)
        target.once(lambda: DRAINED.put(True, canary))
        if asked.drain_tasks:
            target.run_tasks(UserTasks(asked.drain_tasks))


def undrain(target: CanaryTarget, canary: str, services: Sequence[str]) -> None:
    asked = ASKED.require(canary)
    if target.once(lambda: DRAINED.get(canary)) is None or not (asked.drain_tasks or asked.undrain_tasks):
        return
    try:
        if asked.policy.health_url and (fault := target.health_fault(asked.policy, asked.policy.health_retries)):
            raise Refusal(f"The health check failed: {fault}.")
        if services and (dead := sorted(set(services) - set(target.running(services, [])))):
            raise Refusal(f"{listed(dead)} has stopped.")
        if asked.undrain_tasks:
            target.run_tasks(UserTasks(asked.undrain_tasks))
    except HotpathError as error:
        remark = f"{canary} was not undrained. {error}"
        target.once(lambda: REMARKS.put(remark, canary))
        target.show({"warnings": [f"It was not undrained. {error}"]})
        return
    target.once(lambda: DRAINED.forget(canary))
    with contextlib.suppress(Unreachable):
        target.mark_drained(False)


def take_in_service(target: CanaryTarget, turn: Turn) -> Observation | None:
    """A turn under live traffic. The canary is out of service only while it is switched."""
    move = scheduler.next_action(turn.standing, turn.name)
    if not isinstance(move, Move):
        return turn.take()
    if not turn.asked.drain_tasks:
        return _undisturbed(target, turn, move)
    if (others := turn.standing.canaries.keys() - {turn.name}) <= turn.standing.unwell:
        cause = (
            f"{turn.name} was not drained, since {', '.join(sorted(others))} may be down, and no canary would serve."
        )
        turn.note(Failed(None, None, cause, halts=True))
        raise VerificationError(cause)
    try:
        _drain_for(target, turn, move)
        observation = turn.take()
    except HotpathError:
        # Where a step may still be switched, a later turn puts it back first.
        if not turn.standing.in_hand(turn.name):
            _bring_back(target, turn)
        raise
    _bring_back(target, turn)
    return observation


def _drain_for(target: CanaryTarget, turn: Turn, move: Move) -> None:
    try:
        drain(target, turn.name)
    except HotpathError as error:
        target.once(lambda: DRAINED.put(False, turn.name))
        cause = f"{turn.name} could not be drained, and may or may not be in service. {error}"
        turn.note(Failed(turn.name, None, cause, halts=move.puts_back))
        raise


def require_in_service(target: CanaryTarget, canary: str, services: Sequence[str]) -> None:
    undrain(target, canary, services)
    if ASKED.require(canary).drain_tasks and target.once(lambda: DRAINED.get(canary)) is not None:
        raise VerificationError(f"{canary} is still out of service, so no other canary is drained.")


def _bring_back(target: CanaryTarget, turn: Turn) -> None:
    try:
        require_in_service(target, turn.name, turn.standing.canaries[turn.name].plan.running)
    except HotpathError as error:
        turn.note(Failed(turn.name, None, str(error), halts=True))
        raise


def _undisturbed(target: CanaryTarget, turn: Turn, move: Move) -> Observation | None:
    """The plan cannot see all that the user's tasks do. One restart must not be followed by more."""
    plan = turn.standing.canaries[turn.name].plan
    own = [step for step in move.steps if plan.step(step).own]
    if move.puts_back or not own:
        return turn.take()
    before = target.boot_id(), target.running(plan.running, [])
    observation = turn.take()
    if (target.boot_id(), target.running(plan.running, [])) != before:
        cause = (
            "Its tasks restarted a service or the host, while that was in service. Set hotpath_drain_tasks and "
            "hotpath_undrain_tasks."
        )
        turn.note(Failed(turn.name, own[0], cause))
        raise VerificationError(cause)
    return observation
