"""One host's part in apply or restore: whether it takes part, its drift, and then drain, change and undrain."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ...module_utils._core.errors import HotpathError, Unreachable
from .._ansible.replay import UserTasks
from .._ansible.scratch import Scratch
from .._input import old_decisions
from .._input.variables import Variables
from .admission import Admission, Order, Report, Switched
from .change import Change
from .model import Outcome, Status
from .target import Target

UNREACHED = Report(Outcome("untouched"))
_DROPPED = Outcome("lost", "The connection broke in your drain or undrain tasks.")
_NOT_DRAINED = "It was not drained or changed, since this run may have left too many other hosts out of service."
_NOT_RESTARTED = "This run restarts no more hosts, since it may have left too many out of service."

REPORTS = Scratch[Report]("reports")
_ADMITTED = Scratch[Admission]("admissions")
# By host, how many may fail if it is one of them.
_TOLERATED = Scratch[int]("tolerated")
_FAILED = Scratch[None]("failed")
# Set once more have failed than may. apply then stops, and restore takes no further host out of service.
_HELD = Scratch[bool]("held")


def admit(target: Target, host: str, playbook: str, variables: Variables) -> None:
    """Plans the host. It leaves the report that holds if the host is not changed."""
    applies, order = playbook == "apply", None
    try:
        _TOLERATED.put(_tolerated(variables, applies), host)
        order = Order.read(playbook, variables)
        if not applies and is_held():
            order = replace(order, policy=replace(order.policy, may_reboot=False, may_restart=False), is_wary=True)
        target.show({"warnings": old_decisions.warnings(variables) if applies else []})
        survey = target.survey(order.requests, with_drift=True).under(order.policy).going_by(order.wanted.decision)
    except HotpathError as error:
        status: Status = "lost" if isinstance(error, Unreachable) else "untouched"
        outcome = Outcome(status, f"{error} It was not changed." if status == "lost" else str(error))
        report = Report(outcome, applies, fails=True, exceptions=order.exceptions if order else (), failed=True)
    else:
        is_idle = all(plan.idle for plan in survey.plans.values())
        # One that has it all already is done, on whatever hardware.
        mismatch = "" if is_idle and not survey.refusals else order.mismatch(survey)
        admission = Admission(order, survey)
        if not target.check_mode:
            admission.mend(target, variables, {} if mismatch else order.requests)
        outcome = Outcome("skipped", mismatch) if mismatch else Outcome("untouched", survey.objection)
        report = admission.report(outcome, survey.drained)
        if not outcome.reason or (order.restores and not is_idle):
            _ADMITTED.put(admission, host)
    REPORTS.put(report, host)
    if not target.check_mode:
        _count(host)


def _tolerated(variables: Variables, applies: bool) -> int:
    """One host's own trouble must not hold a restore back."""
    share = Fraction(str(variables["hotpath_max_failed_percent"])) / 100
    return max(int(share and share * len(variables.typed["ansible_play_hosts_all"])), 0 if applies else 1)


def _count(host: str) -> None:
    """Of hosts that fail at the same time, the last to get here sees them all."""
    if REPORTS.require(host).stops:
        _FAILED.claim(host)
        if len(_FAILED.hosts()) > (_TOLERATED.get(host) or 0):
            _HELD.put(True)


def is_held() -> bool:
    return bool(_HELD.get())


@dataclass(frozen=True)
class RollOutJob:
    host: str
    # None for a host that takes no part.
    admission: Admission | None

    @classmethod
    def of(cls, host: str) -> RollOutJob:
        admission = _ADMITTED.get(host)
        return cls(host, None if admission and is_held() and not admission.order.restores else admission)

    def __call__(self, target: Target) -> dict[str, Any]:
        if self.admission:
            dropped = Report(_DROPPED, True, True, True, self.admission.order.exceptions, failed=True)
            target.once(lambda: REPORTS.put(dropped, self.host))
            REPORTS.put(_roll_out(target, self.admission), self.host)
        return {}


def _roll_out(target: Target, admission: Admission) -> Report:
    order, survey, drained = admission.order, admission.survey, admission.survey.drained
    change = Change(target, order.policy, {name: order.requests[name] for name in survey.plans}, survey.plans)
    disturbs = change.disturbs and not target.check_mode
    drains = bool(order.drain_tasks or order.undrain_tasks) and not target.check_mode
    if drains and disturbs and order.is_wary and not drained:
        return admission.report(Outcome("untouched", _NOT_DRAINED), drained)
    if drains and disturbs:
        try:
            target.mark_drained(True)
            drained = True
            _run(target, order.drain_tasks)
        except HotpathError as error:
            return admission.report(Outcome("untouched", f"Draining it failed: {error}"), drained)
    outcome = change.run(survey.drained)
    if outcome.status == "done" and not (order.requests or order.exceptions):
        outcome = Outcome("done", "The decision keeps no switch, so there is nothing to apply.")
    elif outcome.status == "done" and (mismatch := order.mismatch(survey)):
        outcome = Outcome("done", f"{mismatch} {outcome.reason}".strip())
    elif outcome.status == "pending" and order.is_wary:
        outcome = replace(outcome, reason=f"{outcome.reason} {_NOT_RESTARTED}")
    if survey.refusals:
        status = outcome.status if outcome.status in ("undone", "lost") else "failed"
        rest = outcome.reason or "Nothing else is left to undo."
        outcome = replace(outcome, status=status, reason=f"{survey.objection} {rest}")
    settled = not target.check_mode and not change.undone and (outcome.sound or not outcome.failed)
    departures = {name: result.departures for name, result in change.results.items()} if settled else None
    if drains and drained and outcome.sound:
        try:
            _run(target, order.undrain_tasks)
            drained = False
            with contextlib.suppress(Unreachable):
                target.mark_drained(False)
        except HotpathError as error:
            before = outcome if outcome.failed else Outcome("failed", "It was switched.")
            outcome = replace(before, reason=f"{before.reason} Undraining it failed: {error}")
    report = replace(admission, interrupted=change.interrupted).report(outcome, drained, departures)
    if report.outcome.status == "done" and order.requests and not target.check_mode:
        report = replace(report, switched=_switched(admission, change))
    took_it_down = disturbs and not outcome.sound and change.was_healthy is not False
    unprotected = any(result.pending for name, result in change.results.items() if survey.plans[name].undoes)
    return replace(
        report, stops=report.stops or took_it_down, fails=report.fails or (unprotected and not target.check_mode)
    )


def _switched(admission: Admission, change: Change) -> list[Switched]:
    return [
        Switched(name, admission.order.requests[name], [*plan.returned["changes"], *plan.returned["gives_up"]])
        for name, plan in admission.survey.plans.items()
        if not plan.idle and (plan.returned["changes"] or change.interrupted)
    ]


def _run(target: Target, tasks_file: str) -> None:
    if tasks_file:
        target.run_tasks(UserTasks(tasks_file))


def close_batch() -> None:
    """Ansible's own list of the batch lacks the hosts that it has dropped."""
    for host in _ADMITTED.hosts():
        _count(host)
    _ADMITTED.clear()


def forget() -> None:
    """Another roll-out may follow in the same run."""
    for scratch in (REPORTS, _ADMITTED, _TOLERATED, _FAILED, _HELD):
        scratch.clear()
