"""One run of the playbook tune, task by task. Between tasks, its state is in the store."""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....module_utils._core.errors import HotpathError, VerificationError
from ..._ansible.scratch import Scratch
from ..._change.target import Target
from ..._input.variables import Variables
from ..._sources.source import UNDER_WAY
from .. import judge, scheduler
from ..designs.design import Observation
from ..judging import crossing
from ..judging.verdicts import METHOD
from ..log.model import Event, Failed, Finished, Planned
from ..log.results import AFRESH, Results
from ..log.standing import Standing, left_in_hand, own_steps_left
from ..log.store import OF_THIS_RUN, Store
from ..planning import resuming
from ..planning.asked import Asked
from ..planning.assessment import Assessment, require_sound
from .turn import Turn

ASKED = Scratch[Asked]("asked")
ASSESSMENTS = Scratch[Assessment]("assessments")
ROUNDS = Scratch[int]("rounds")


def open_store(variables: Variables, canaries: Sequence[str], check_mode: bool) -> Store:
    store = Store.of(variables)
    if earlier := store.to_resume(variables):
        resuming.require_present(earlier.standing, canaries)
        store.results = Results(earlier.tuning, uuid.uuid4().hex, earlier.log)
        if not check_mode:
            store.take_over(store.results)
    OF_THIS_RUN.put(store)
    return store


def own_steps_in_the_baseline(store: Store, canaries: Sequence[str]) -> list[str]:
    """Warnings, before the store is taken over. The host has no journal of these steps, so only we can tell."""
    with contextlib.suppress(HotpathError):
        if store.results is None and (earlier := store.load()):
            return [
                f"{canary}: The last tuning left your step {name} applied. Unless you have run {tasks.undo} since, "
                "this tuning measures on top of it. From now on, restore will not remind you of it."
                for canary in canaries
                for name, tasks in own_steps_left(earlier.standing, [canary]).items()
            ]
    return []


def turn_of(target: Target, canary: str) -> Turn:
    asked, store = ASKED.require(canary), OF_THIS_RUN.require
    results = target.once(lambda: store().begun)
    return Turn(target, canary, asked, results.tuning, results.standing, lambda event: store().append(event))


def stopping(cause: str) -> dict[str, Any]:
    """For a failure that the log has. The task fails, so that Ansible drops the turns that it has queued."""
    return {"failed": True, "msg": cause, "is_logged": True}


def opening(
    earlier: Results | None, assessments: Mapping[str, Assessment], now: str, seed: str
) -> tuple[Results, list[str]]:
    """The results to go on with, and remarks on the earlier ones. A resumed tuning keeps its seed."""
    require_sound(assessments)
    settings = next(iter(assessments.values())).settings
    method = crossing.METHOD if settings.live_seconds else METHOD
    planned = Planned(now, settings, {name: one.canary for name, one in assessments.items()}, seed, method)
    fresh = Results(uuid.uuid4().hex, uuid.uuid4().hex, [planned])
    if earlier is None:
        return fresh, []
    standing = earlier.standing
    if difference := resuming.difference(standing, planned):
        return fresh, [f"Not resuming the tuning of {standing.started}, because {difference} changed."]
    outdated = resuming.outdated(standing, planned)
    remarks = [f"Resuming the tuning of {standing.started}. To start over: {AFRESH}."]
    remarks += [f"{one.canary}, {one.step} starts again, because {reason}." for one, reason in outdated.items()]
    return replace(earlier, log=[*earlier.log, replace(planned, seed=standing.seed), *outdated]), remarks


def record(canary: str) -> Event | None:
    """Takes in the window that the canary's turn has opened, if it opened one."""
    store = OF_THIS_RUN.require()
    observation = scheduler.next_action(store.standing, canary)
    if not isinstance(observation, Observation):
        return None
    *dummy, last = events = observation.events(ASKED.require(canary), UNDER_WAY.require(canary), round(time.time(), 1))
    store.append(*events)
    if isinstance(last, Failed):
        raise VerificationError(last.cause)
    return last


def note_failure(canary: str, cause: str) -> None:
    """For a task that failed by itself. The log must hear of it, or the scheduler would ask for the same again."""
    store = OF_THIS_RUN.require()
    with contextlib.suppress(HotpathError):
        store.append(Failed(canary, None, f"A task failed on {canary}: {cause}", halts=bool(store.standing.failures)))


def between_rounds(standing: Standing, present: Sequence[str], now: str, may_finish: bool = True) -> list[Event]:
    """The verdicts that are due, and the end. It takes them into the standing."""
    lost = [name for name in standing.canaries if name not in present]
    events: list[Event] = []
    if lost and not any(failure.halts for failure in standing.failures):
        events.append(Failed(None, None, f"{', '.join(lost)} was lost.", halts=True))
        standing.take(events[-1])
    events += judge.take_due_verdicts(standing)
    if may_finish and not standing.failures and not any(scheduler.turns(standing, name) for name in standing.canaries):
        events.append(Finished(now))
        standing.take(events[-1])
    return events


def problem(standing: Standing, unreleased: Collection[str] = ()) -> str:
    """Why the tuning has not finished, and how the canaries are left. Empty if it has.

    A canary whose lease was not released keeps nothing.
    """
    if standing.finished and not standing.failures:
        return ""
    left = left_in_hand(standing) or "The step in progress was undone."
    kept = [
        f"{', '.join(steps)} on {name}"
        for name in standing.canaries
        if (steps := standing.kept(name)) and name not in unreleased
    ]
    staying = f" Kept so far: {'; '.join(kept)}." if kept else ""
    cause = standing.failure or "The tuning was interrupted."
    for step, harm in standing.harms.items() if left_in_hand(standing) else ():
        cause += f" The step {step} is harmful, so do not leave it in force. {harm}"
    own = own_steps_left(standing, standing.canaries)
    by_hand = "".join(f" restore does not undo {name}: run {tasks.undo} for that." for name, tasks in own.items())
    return f"{cause} {left}{staying} Run tune again to resume, or hotpath.linux.restore to roll back.{by_hand}"


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
