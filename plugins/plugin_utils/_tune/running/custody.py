"""A tuning's care of its canaries: each is leased and drained before its first change, and given back at the end."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from ....module_utils._core.errors import HotpathError, Refusal, Unreachable
from ....module_utils._core.lease import END_COMMAND, LOST
from ..._ansible.scratch import Scratch
from ..._input.variables import Variables
from ..._sources.source import begin
from .. import scheduler
from ..log.model import Event, Failed
from ..log.standing import Standing, left_in_hand
from ..log.store import OF_THIS_RUN, Store
from . import draining, lease, session
from .draining import DRAINED, REMARKS
from .lease import HOLDS, CanaryTarget
from .session import ASKED

# Of the wait for a service's first answer, the part that any term of a lease has room for.
_STARTUP_SECONDS = 60
_PLANNED = Scratch[bool]("planned")
# Canaries are taken and given back at the same time, and the log has one writer.
_FAILURES = Scratch[str]("custody-failures")


def begin_run() -> str:
    """Another tuning may have come before it in the same playbook."""
    for scratch in (HOLDS, DRAINED, _PLANNED, _FAILURES, REMARKS):
        scratch.clear()
    lease.RUN.put(run := uuid.uuid4().hex)
    return run


def look(target: CanaryTarget, variables: Variables) -> bool:
    """Before the results are touched: whether an interrupted run's lease is there. It refuses any other."""
    try:
        found = target.lease_found()
    except Unreachable:
        # It may still be in the reboot of the interrupted run, which a later task waits for.
        return False
    if found:
        earlier = Store.of(variables).to_resume(variables)
        lease.require_resumable(found, earlier.tuning if earlier else None)
    return found is not None


def put_back(canary: str, target: CanaryTarget) -> dict[str, Any]:
    """Takes the canary over from an interrupted run, and undoes what that has left."""

    def take() -> None:
        if not target.check_mode and (not target.once(lambda: HOLDS.get(canary)) or lease.has_run_out(target, canary)):
            _take(target, canary)

    def drain() -> None:
        draining.drain(target, canary)
        take()

    turn = session.turn_of(lease.covered(target, canary), canary)
    try:
        turn.put_back_everything(take, drain)
    except HotpathError as error:
        raise Refusal(f"{error} {left_in_hand(turn.standing)}".rstrip()) from error
    take()
    if turn.asked.settings.live_seconds and not target.check_mode:
        # The plan needs its traffic.
        draining.require_in_service(target, canary, [])
    return {}


def take_canary(canary: str, target: CanaryTarget) -> dict[str, Any]:
    with _failing(target, canary):
        _take_as_planned(target, canary)
        standing = target.once(_standing)
        if not standing.settings.live_seconds and any(step.changes for step in standing.canaries[canary].plan.steps):
            draining.drain(target, canary)
    return {}


def keep_leased(target: CanaryTarget, canary: str) -> None:
    """Draining may take longer than a term. Nothing is switched yet, so a lapse has done no harm."""
    with _failing(target, canary):
        if HOLDS.get(canary) and lease.has_run_out(target, canary):
            _take_as_planned(target, canary)


def take_turn(canary: str, target: CanaryTarget) -> dict[str, Any]:
    """Returns the calls of the window that follows."""
    turn = session.turn_of(lease.covered(target, canary), canary)
    if turn.standing.failures and not scheduler.next_action(turn.standing, canary):
        return session.stopping("The tuning has stopped.")
    try:
        is_live = turn.asked.settings.live_seconds
        observation = draining.take_in_service(lease.covered(target, canary), turn) if is_live else turn.take()
        if not observation:
            return {"calls": []}
        window = observation.window(turn.asked, turn.tuning)
        lease.cover(target, canary, window.seconds(_STARTUP_SECONDS))
        _require_held(target, canary)
    except HotpathError as error:
        return session.stopping(str(error))
    return {"calls": begin(window, canary)}


def require_still_held(target: CanaryTarget, canary: str) -> None:
    """After a load. If the host has put the step back meanwhile, the sample is of neither side."""
    lease.renew(target, canary)
    _require_held(target, canary)


def give_back(canary: str, target: CanaryTarget) -> dict[str, Any]:
    if not (hold := target.once(lambda: HOLDS.get(canary))):
        return {}
    standing, is_planned = target.once(lambda: (_standing(), bool(_PLANNED.get(canary))))
    known = standing.canaries.get(canary)
    # What an interrupted run had kept stays only if this one measures it again.
    is_settled = not (standing.in_hand(canary) if is_planned else known and known.maybe_on)
    with _failing(target, canary):
        if hold.state != "held":
            raise Refusal(LOST)
        (lease.release if is_settled else lease.end)(target, canary)
        if is_settled:
            draining.undrain(target, canary, known.plan.running if known else [])
    return {}


def close_round(present: Sequence[str]) -> tuple[Standing, list[Event]]:
    """A tuning has finished only once no lapse can take back what it keeps."""
    store = OF_THIS_RUN.require()
    failures = [Failed(None, None, f"On {name}: {_FAILURES.require(name)}") for name in sorted(_FAILURES.hosts())]
    if failures := [one for one in failures if not any(one.cause == known.cause for known in store.standing.failures)]:
        with contextlib.suppress(HotpathError):
            store.append(*failures)
    _FAILURES.clear()
    events = session.between_rounds(store.standing, present, session.now(), may_finish=not _unreleased())
    # The standing has the failure, and the next round puts the canaries back.
    with contextlib.suppress(HotpathError):
        store.append(*events)
    return store.standing, events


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
    told += [REMARKS.require(name) for name in sorted(REMARKS.hosts())]
    if drained := [name for name in sorted(DRAINED.hosts()) if DRAINED.require(name)]:
        told.append(f"Still drained: {', '.join(drained)}. The next run that finds it healthy undrains it.")
    return " ".join(filter(None, told))


def _standing() -> Standing:
    return OF_THIS_RUN.require().standing


def _unreleased() -> list[str]:
    return sorted(name for name in HOLDS.hosts() if HOLDS.require(name).state != "released")


def _take(target: CanaryTarget, canary: str) -> list[str]:
    """Returns the switches that someone else has switched."""
    answer = lease.take(target, canary, target.once(lambda: OF_THIS_RUN.require().begun.tuning))
    if answer["drained"]:
        target.once(lambda: DRAINED.put(bool(DRAINED.get(canary)), canary))
    return list(answer["spared"])


def _take_as_planned(target: CanaryTarget, canary: str) -> None:
    spared = _take(target, canary)
    target.once(lambda: _PLANNED.put(True, canary))
    ours = {switch for step in ASKED.require(canary).steps.values() for switch in step.requests}
    if switched := sorted(ours & set(spared)):
        raise Refusal(f"Another run has switched {', '.join(switched)} since the plan, so tune leaves it alone.")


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
