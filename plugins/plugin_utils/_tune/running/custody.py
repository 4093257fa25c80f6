"""A tuning's care of its canaries: each is leased and drained before its first change, and given back at the end."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ....module_utils._core.errors import HotpathError, Refusal, listed
from ....module_utils._core.lease import END_COMMAND, LOST
from ..._ansible.remote import Unreachable
from ..._ansible.replay import UserTasks
from ..._ansible.scratch import Scratch
from ..._input.variables import Variables
from ..._sources.source import UNDER_WAY
from ..log.model import Event, Failed
from ..log.standing import Standing
from ..log.store import OF_THIS_RUN, Store
from . import lease, session
from .canary_target import CanaryTarget
from .lease import HOLDS
from .session import ASKED, TurnJob
from .turn import Preparation

# Of the wait for a service's first answer, the part that any term of a lease has room for.
_STARTUP_SECONDS = 60
# A canary that is out of service: True once this run has drained it, and False where an earlier run has.
_DRAINED = Scratch[bool]("drained")
_PLANNED = Scratch[bool]("planned")
# Canaries are taken and given back at the same time, and the log has one writer.
_FAILURES = Scratch[str]("custody-failures")
_REMARKS = Scratch[str]("custody-remarks")


def begin_run() -> str:
    """Another tuning may have come before it in the same playbook."""
    for scratch in (HOLDS, _DRAINED, _PLANNED, _FAILURES, _REMARKS):
        scratch.clear()
    return lease.begin_run()


def look(target: CanaryTarget, variables: Variables) -> bool:
    """Before the results are touched: whether an interrupted run's lease is there. It refuses any other."""
    try:
        found = target.lease_found()
    except Unreachable:
        # It may still be in the reboot of the interrupted run, which a later task waits for.
        return False
    if found:
        earlier = Store.of(variables).load() if variables["hotpath_resume"] else None
        lease.require_resumable(found, earlier.tuning if earlier and not earlier.standing.finished else None)
    return found is not None


@dataclass(frozen=True)
class PutBackJob:
    """Takes the canary over from an interrupted run, and undoes what that has left."""

    canary: str

    def __call__(self, target: CanaryTarget) -> dict[str, Any]:
        asked, job = ASKED.require(self.canary), TurnJob(self.canary, clears=True)
        if target.check_mode:
            return job(target)

        def take() -> None:
            if not target.once(lambda: HOLDS.get(self.canary)) or lease.has_run_out(target, self.canary):
                _take(target, self.canary)

        def drain() -> None:
            _drain(target, self.canary)
            take()

        job(lease.covered(target, self.canary, asked.tasks_seconds), Preparation(take, drain))
        take()
        return {}


@dataclass(frozen=True)
class TakeJob:
    canary: str

    def __call__(self, target: CanaryTarget) -> dict[str, Any]:
        with _failing(target, self.canary):
            _take_as_planned(target, self.canary)
            if any(step.changes for step in target.once(_standing).canaries[self.canary].plan.steps):
                _drain(target, self.canary)
        return {}


def keep_leased(target: CanaryTarget, canary: str) -> None:
    """Draining may take longer than a term. Nothing is switched yet, so a lapse has done no harm."""
    with _failing(target, canary):
        if HOLDS.get(canary) and lease.has_run_out(target, canary):
            _take_as_planned(target, canary)


@dataclass(frozen=True)
class LeasedTurnJob:
    canary: str

    def __call__(self, target: CanaryTarget) -> dict[str, Any]:
        asked = ASKED.require(self.canary)
        answer = TurnJob(self.canary)(lease.covered(target, self.canary, asked.tasks_seconds))
        if answer.get("calls"):
            window = UNDER_WAY.require(self.canary)
            lease.cover(target, self.canary, max(window.startup_seconds - _STARTUP_SECONDS, 0) + window.seconds)
            try:
                _require_held(target, self.canary)
            except HotpathError as error:
                return session.stopping(str(error))
        return answer


def require_still_held(target: CanaryTarget, canary: str) -> None:
    """After a load. If the host has put the step back meanwhile, the sample is of neither side."""
    lease.renew(target, canary)
    _require_held(target, canary)


@dataclass(frozen=True)
class GiveBackJob:
    canary: str

    def __call__(self, target: CanaryTarget) -> dict[str, Any]:
        if not (hold := target.once(lambda: HOLDS.get(self.canary))):
            return {}
        standing, is_planned = target.once(lambda: (_standing(), bool(_PLANNED.get(self.canary))))
        canary = standing.canaries.get(self.canary)
        # What an interrupted run had kept stays only if this one measures it again.
        is_settled = not (standing.in_hand(self.canary) if is_planned else canary and canary.maybe_on)
        with _failing(target, self.canary):
            if hold.state != "held":
                raise Refusal(LOST)
            (lease.release if is_settled else lease.end)(target, self.canary)
            if is_settled:
                self._undrain(target, canary.plan.running if canary else [])
        return {}

    def _undrain(self, target: CanaryTarget, services: Sequence[str]) -> None:
        asked = ASKED.require(self.canary)
        if target.once(lambda: _DRAINED.get(self.canary)) is None or not (asked.drain_tasks or asked.undrain_tasks):
            return
        try:
            if asked.policy.health_url and (fault := target.health_fault(asked.policy, asked.policy.health_retries)):
                raise Refusal(f"The health check failed: {fault}.")
            if services and (dead := sorted(set(services) - set(target.running(services, [])))):
                raise Refusal(f"{listed(dead)} has stopped.")
            if asked.undrain_tasks:
                target.run_tasks(UserTasks(asked.undrain_tasks))
        except HotpathError as error:
            remark = f"{self.canary} was not undrained. {error}"
            target.once(lambda: _REMARKS.put(remark, self.canary))
            target.show({"warnings": [remark]})
            return
        target.once(lambda: _DRAINED.forget(self.canary))
        with contextlib.suppress(Unreachable):
            target.mark_drained(False)


def close_round(present: Sequence[str]) -> tuple[Standing, list[Event]]:
    """A tuning has finished only once no lapse can take back what it keeps."""
    store = OF_THIS_RUN.require()
    failures = [Failed(None, None, f"On {name}: {_FAILURES.require(name)}") for name in sorted(_FAILURES.hosts())]
    if failures := [one for one in failures if not any(one.cause == known.cause for known in store.standing.failures)]:
        with contextlib.suppress(HotpathError):
            store.append(*failures)
    _FAILURES.clear()
    return session.close_round(present, may_finish=not _unreleased())


def problem(standing: Standing) -> str:
    """Why the tuning has not ended well, and how its canaries are left. Empty if it has."""
    told = [session.problem(standing, _unreleased())]
    if held := lease.held():
        told.append(
            f"Unless it is resumed, its lease on {', '.join(held)} lapses five minutes after the last load or reboot, "
            "and the host then puts back all that the tuning has switched. Until then restore is refused. To end the "
            f"lease now, run '{END_COMMAND}' there as root."
        )
    if ended := [name for name in _unreleased() if name not in held]:
        told.append(
            f"The lease on {', '.join(ended)} has ended, so the host itself puts back what needs no restart or reboot."
        )
    told += [_REMARKS.require(name) for name in sorted(_REMARKS.hosts())]
    if drained := [name for name in sorted(_DRAINED.hosts()) if _DRAINED.require(name)]:
        told.append(f"Still drained: {', '.join(drained)}. The next run that finds it healthy undrains it.")
    return " ".join(filter(None, told))


def _standing() -> Standing:
    return OF_THIS_RUN.require().standing


def _unreleased() -> list[str]:
    return sorted(name for name in HOLDS.hosts() if HOLDS.require(name).state != "released")


def _take(target: CanaryTarget, canary: str) -> list[str]:
    """Returns the switches that someone else has switched."""
    results = target.once(lambda: OF_THIS_RUN.require().results)
    assert results
    answer = lease.take(target, canary, results.tuning)
    if answer["drained"]:
        target.once(lambda: _DRAINED.put(bool(_DRAINED.get(canary)), canary))
    return list(answer["spared"])


def _take_as_planned(target: CanaryTarget, canary: str) -> None:
    spared = _take(target, canary)
    target.once(lambda: _PLANNED.put(True, canary))
    ours = {switch for step in ASKED.require(canary).steps.values() for switch in step.requests}
    if switched := sorted(ours & set(spared)):
        raise Refusal(f"Another run has switched {', '.join(switched)} since the plan, so tune leaves it alone.")


def _drain(target: CanaryTarget, canary: str) -> None:
    asked = ASKED.require(canary)
    if (asked.drain_tasks or asked.undrain_tasks) and not target.once(lambda: _DRAINED.get(canary)):
        lease.renew(target, canary, asked.tasks_seconds)
        target.mark_drained(True)
        target.once(lambda: _DRAINED.put(True, canary))
        if asked.drain_tasks:
            target.run_tasks(UserTasks(asked.drain_tasks))


def _require_held(target: CanaryTarget, canary: str) -> None:
    try:
        lease.require_held(target, canary)
    except Refusal as error:
        failure = Failed(None, None, f"On {canary}: {error}", halts=True)
        target.once(lambda: OF_THIS_RUN.require().append(failure))
        raise


@contextlib.contextmanager
def _failing(target: CanaryTarget, canary: str) -> Iterator[None]:
    """The next round finds the failure, and stops the tuning."""
    try:
        yield
    except HotpathError as error:
        cause = str(error)
        target.once(lambda: _FAILURES.put(cause, canary))
