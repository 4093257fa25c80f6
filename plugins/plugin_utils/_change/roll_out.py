"""One host's part in apply or restore: whether it takes part, its drift, and then drain, change and undrain."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core.errors import HotpathError, Unreachable
from ...module_utils._switches.register import SWITCHES
from .._ansible.replay import UserTasks
from .._ansible.scratch import Scratch
from .._codec import decode
from .._input import old_decisions, requests
from .._input.decision import Decision, decision_in
from .._input.requests import Parameters
from .._input.variables import Variables, names_of
from . import hardware
from .change import Change
from .model import Drift, Outcome, Result, Survey
from .policy import Policy
from .target import Target


@dataclass(frozen=True)
class Report:
    """A host's row in the summary."""

    outcome: Outcome
    # Whether the run stops here.
    stops: bool = False
    # Whether it ends with an error.
    fails: bool = False
    drained: bool = False


UNREACHED = Report(Outcome("untouched"))
_DROPPED = Report(Outcome("lost", "The connection broke in your drain or undrain tasks."), True, True, drained=True)


@dataclass(frozen=True)
class Order:
    """What the variables ask of one host."""

    requests: dict[str, Parameters]
    policy: Policy
    drain_tasks: str = ""
    undrain_tasks: str = ""
    # Where the host's hardware must match it.
    decision: Decision | None = None
    fails_on_drift: bool = False
    # Then a switch or host that cannot be undone holds up no other.
    restores: bool = False

    @classmethod
    def read(cls, playbook: str, variables: Variables) -> Order:
        applies = playbook == "apply"
        states = requests.to_apply(variables) if applies else dict.fromkeys(reversed(SWITCHES), "original")
        matches = applies and states and hardware.OTHER_HARDWARE not in names_of(variables.value("hotpath_accept"))
        policy = Policy.read(variables)
        return cls(
            {name: requests.parameters(name, state, variables) for name, state in states.items()},
            policy,
            variables.tasks_file("hotpath_drain_tasks"),
            variables.tasks_file("hotpath_undrain_tasks"),
            decision_in(variables) if matches else None,
            variables["hotpath_fail_on_drift"],
            restores=not applies,
        )


@dataclass
class Admission:
    order: Order
    survey: Survey
    # By switch whose lost protection was restored, the drift that is left.
    mended: dict[str, list[str]] = field(default_factory=dict)
    mending_failure: str = ""

    def mend(self, target: Target, variables: Variables, asked: dict[str, Parameters]) -> None:
        """No drain and no way back: the host gets only the protection that its journal says it has."""
        for name, drift in self.survey.drift.items():
            # Where the run asks for that same state, the failure of another switch must not come in between.
            agrees = name not in asked or (name in self.survey.plans and asked[name]["state"] == drift.request["state"])
            if not (drift.lost and agrees):
                continue
            try:
                own = requests.parameters(name, "original", variables)
                returned = target.switch(name, requests.going_back(own, drift.request))
            except HotpathError as error:
                self.mending_failure = str(error)
                return
            self.mended[name] = decode(Result, returned).departures

    def report(self, outcome: Outcome, drained: bool, departures: dict[str, list[str]] | None = None) -> Report:
        shown = self._with_drift(outcome, departures or {})
        failed = outcome.failed or bool(self.mending_failure)
        fails = failed or (shown.status == "drifted" and self.order.fails_on_drift)
        # Whatever the playbook, the next hosts must not leave service the same way.
        stops = failed and (not self.order.restores or (drained and not self.survey.drained))
        return Report(shown, stops, fails, drained)

    def _with_drift(self, outcome: Outcome, departures: dict[str, list[str]]) -> Outcome:
        """It shows whatever else happens. `departures` has each switch that this run has brought into its state."""
        survey, settled = self.survey, {**self.mended, **departures}
        drift = [_drifted(name, one, outcome.reason) for name, one in survey.drift.items() if name not in settled]
        drift += [
            f"A change of its {name} is not confirmed. Its timer reverts it; without a timer, the next run for {name} "
            "or a reboot does."
            for name in survey.unconfirmed
            if name not in settled
        ]
        notes = [f"Its {name} had lost its rules, and they were restored." for name in self.mended]
        for name, lines in settled.items():
            # Once it is restored, a host has no journal to drift from.
            (notes if name in departures and survey.plans[name].undoes else drift).extend(lines)
        if self.mending_failure:
            drift.append(f"Repairing that failed: {self.mending_failure}")
        keeps_status = not drift or outcome.status in ("undone", "failed", "lost")
        reason = " ".join(filter(None, [*drift, outcome.reason, *notes]))
        return replace(outcome, status=outcome.status if keeps_status else "drifted", reason=reason)


def _drifted(name: str, drift: Drift, told: str) -> str:
    loss = " Its rules are not all in force." if drift.lost else ""
    problems = "".join(f" {problem}" for problem in drift.problems if problem not in told)
    left = f"Its {name} has drifted from the state in its undo journal ({drift.request['state']})"
    return f"{left}, and shows '{drift.summary}'.{loss}{problems}"


REPORTS = Scratch[Report]("reports")
_ADMITTED = Scratch[Admission]("admissions")
# Set once a host of the batch is refused or lost.
_HELD = Scratch[bool]("held")


def admit(target: Target, host: str, playbook: str, variables: Variables) -> None:
    """Plans the host. It leaves the report that holds if the host is not changed."""
    try:
        order = Order.read(playbook, variables)
        target.show({"warnings": old_decisions.warnings(variables) if playbook == "apply" else []})
        survey = target.survey(order.requests, with_drift=True).under(order.policy)
    except Unreachable as error:
        report = Report(Outcome("lost", f"{error} It was not changed."), stops=playbook == "apply", fails=True)
    except HotpathError as error:
        report = Report(Outcome("untouched", str(error)), stops=playbook == "apply", fails=True)
    else:
        mismatch = order.decision and hardware.mismatch(survey, order.decision)
        admission = Admission(order, survey)
        if not target.check_mode:
            admission.mend(target, variables, {} if mismatch else order.requests)
        outcome = Outcome("skipped", mismatch) if mismatch else Outcome("untouched", survey.objection)
        report = admission.report(outcome, survey.drained)
        if not outcome.reason or (order.restores and not all(plan.idle for plan in survey.plans.values())):
            _ADMITTED.put(admission, host)
    REPORTS.put(report, host)
    if report.stops and not target.check_mode:
        _HELD.put(True)


@dataclass(frozen=True)
class RollOutJob:
    host: str
    # None for a host that takes no part.
    admission: Admission | None

    @classmethod
    def of(cls, host: str) -> RollOutJob:
        return cls(host, None if _HELD.get() else _ADMITTED.get(host))

    def __call__(self, target: Target) -> dict[str, Any]:
        if self.admission:
            target.once(lambda: REPORTS.put(_DROPPED, self.host))
            REPORTS.put(_roll_out(target, self.admission), self.host)
        return {}


def _roll_out(target: Target, admission: Admission) -> Report:
    order, survey, drained = admission.order, admission.survey, admission.survey.drained
    change = Change(target, order.policy, {name: order.requests[name] for name in survey.plans}, survey.plans)
    disturbs = change.disturbs and not target.check_mode
    drains = bool(order.drain_tasks or order.undrain_tasks) and not target.check_mode
    if drains and disturbs:
        try:
            target.mark_drained(True)
            drained = True
            _run(target, order.drain_tasks)
        except HotpathError as error:
            return admission.report(Outcome("untouched", str(error)), drained)
    outcome = change.run(survey.drained)
    if outcome.status == "done" and not order.requests:
        outcome = Outcome("done", "The decision keeps no switch, so there is nothing to apply.")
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
    report = admission.report(outcome, drained, departures)
    took_it_down = disturbs and not outcome.sound and change.was_healthy is not False
    unprotected = any(result.pending for name, result in change.results.items() if survey.plans[name].undoes)
    return replace(
        report, stops=report.stops or took_it_down, fails=report.fails or (unprotected and not target.check_mode)
    )


def _run(target: Target, tasks_file: str) -> None:
    if tasks_file:
        target.run_tasks(UserTasks(tasks_file))


def close_batch() -> bool:
    """Whether the roll-out stops. Ansible's own list of the batch lacks the hosts that it has dropped."""
    stops = bool(_HELD.get()) or any(REPORTS.require(host).stops for host in _ADMITTED.hosts())
    _ADMITTED.clear()
    return stops


def forget() -> None:
    """Another roll-out may follow in the same run."""
    for scratch in (REPORTS, _ADMITTED, _HELD):
        scratch.clear()
