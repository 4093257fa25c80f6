"""The module's calls. The first arms the timer; a later one, over a new connection, keeps the change or says why not.

No call touches what is live itself, since that could cut the connection that its answer needs. An answer with the
key `trial` asks the controller to let the timer work, and then to call again.
"""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any, ContextManager, Iterator

from ansible.module_utils.basic import AnsibleModule

from .._core import entry, lock, tenancy
from .._core.errors import HostError, HotpathError, Refusal, Reverted, VerificationError
from .._core.host import Host
from .._core.lifecycle import UNDONE, WAY_OUT, Applied, Lifecycle, Proposal
from .._core.plan import Request
from .._core.record import Record
from .._core.response import respond
from .._core.switch import Switch
from . import trial
from .keeping import keep
from .messages import Confirmation, Notes, Order
from .progress import Phase, Progress
from .trial import NOTES, OBJECTION, Trial

# The revert of 200,000 rules may hold the lock.
_LOCK_PATIENCE_SECONDS = 120
_PATIENCE_WITHOUT_TIMER_SECONDS = 540


def run_timed_switch(module: AnsibleModule, switch: Switch[Any]) -> None:
    respond(module, lambda host: _Call(module, host, switch).answer())


def _notes_of(one: Trial) -> Notes:
    return Notes(**json.loads(one.read(NOTES) or "{}"))


class _Call:
    def __init__(self, module: AnsibleModule, host: Host, switch: Switch[Any]) -> None:
        self._switch, self._timer = switch, switch.trials
        self._module, self._host = module, host
        self._request: Request = entry.request_of(module, switch)
        self._lifecycle = Lifecycle(switch, host)
        self._seconds: int = module.params["confirm_timeout"]
        self._health_url: str = (module.params["health_url"] or "").strip()

    def answer(self) -> dict[str, Any]:
        if self._module.check_mode:
            entry.require_no_lease(self._module, self._host)
            on_trial = trial.unconfirmed_record(self._host, self._switch.name)
            return self._report(self._lifecycle.preview(self._request, on_trial))
        if (alternation := self._module.params["alternation"]) is not None:
            from .alternating import begin, end

            with self._changing(_LOCK_PATIENCE_SECONDS):
                return (end if "token" in alternation else begin)(self._lifecycle, self._request, **alternation)
        given = self._module.params["confirmation"]
        if given and not (confirmation := Confirmation(**given)).takes_over:
            return self._confirm(confirmation)
        with self._changing(lock.PATIENCE_SECONDS):
            return self._begin(after_revert=bool(given))

    def _changing(self, patience: float) -> ContextManager[None]:
        return tenancy.changing(self._host, self._switch.name, self._request, patience)

    def _begin(self, after_revert: bool) -> dict[str, Any]:
        if abandoned := trial.live_trial(self._host, self._switch.name):
            return self._take_over(abandoned, after_revert)
        for one in trial.all_trials(self._host, self._switch.name):
            one.close()
        # A run may have been killed just after it made this.
        self._host.remove_directory_if_empty(trial.directory_of(self._switch.name))
        ended = trial.take_ended(self._host, self._switch.name)
        warnings = ended.remarks if ended else []
        if ended and ended.went and not ended.flip_seconds:
            warnings.insert(0, f"An earlier change of the {self._timer.subject} was never confirmed, and was reverted.")
        for warning in warnings:
            self._module.warn(warning)
        proposal = self._lifecycle.propose(self._request)
        if proposal.plan.live:
            proposal.plan.warnings += warnings
            return self._try(proposal)
        result = self._finish(proposal, proposal.record)
        return {**result, "changed": result["changed"] or after_revert}

    def _take_over(self, abandoned: Trial, tried_already: bool) -> dict[str, Any]:
        if not tried_already:
            abandoned.object("Another run found the change unconfirmed, and reverted it.")
            return self._ask_controller(abandoned, takes_over=True)
        if (progress := abandoned.progress) and progress.phase is Phase.STUCK:
            raise self._stuck(abandoned, progress)
        raise Refusal(
            f"Another change of the {self._timer.subject} is waiting for confirmation. Run this again when "
            f"{abandoned.unit} has ended. Do not stop that unit: it reverts the change."
        )

    def _try(self, proposal: Proposal, failure: str = "") -> dict[str, Any]:
        """`failure` is why the change is made, where it undoes another."""
        from .arming import arm

        move = proposal.plan
        checks_health = bool(self._health_url and self._seconds and not failure)
        # A service that is down already must not keep a protection from coming back.
        if checks_health and proposal.protects and self._health_fault():
            checks_health = False
            move.warnings.append("The health check failed before the change too, so it did not block the change.")
        earlier, result = self._timer.in_force(self._host), entry.plan_result(self._module, proposal)
        notes = Notes(earlier, proposal.protects, checks_health, move.forwarded_ports, move.warnings, result)
        return self._ask_controller(arm(self._lifecycle, proposal, self._seconds, notes), failure)

    def _ask_controller(self, one: Trial, failure: str = "", takes_over: bool = False) -> dict[str, Any]:
        notes, awaits_revert = _notes_of(one), one.read(OBJECTION) is not None
        fate = "The change may stay in force until the next run or a reboot reverts it."
        if self._seconds and not takes_over:
            fate = f"The host reverts an unconfirmed change {self._seconds} seconds after it began."
        order = Order(
            one.command,
            patience=self._seconds or _PATIENCE_WITHOUT_TIMER_SECONDS,
            awaits_revert=awaits_revert,
            checks_outside=bool(self._seconds and not failure and not awaits_revert),
            protects=notes.protects,
            forwarded_ports=notes.forwarded_ports,
            if_lost=f"{failure} The host did not say how the change of its {self._timer.subject} ended. {fate} "
            f"It then has {notes.earlier}. When it answers again, inspect shows what is in force.".lstrip(),
            confirmation=Confirmation(one.token, takes_over, failure),
        )
        return {"changed": True, "trial": asdict(order)}

    def _confirm(self, given: Confirmation) -> dict[str, Any]:
        one = Trial(self._host, self._switch.name, given.token)
        notes, found = _notes_of(one), one.progress
        # A call that arrives before the change is complete proves nothing, whatever it finds once it has the lock.
        complete = found if found and found.phase is Phase.CHANGED else None
        # Outside the lock, so that it cannot hold the timer up.
        fault = self._failed_check(complete, notes, given) if complete else None
        with self._changing(_LOCK_PATIENCE_SECONDS):
            progress, earlier = one.progress, self._lifecycle.journal.load()
            if progress is None:
                return self._finish_forgotten(earlier, given.failure)
            if progress.phase.has_outcome:
                raise self._not_kept(one, progress, given.failure)
            if not (complete and (rest := keep(self._lifecycle, one, given.connection, fault))):
                return self._ask_controller(one, given.failure)
            for warning in [*progress.remarks, *self._doubts(given)]:
                self._module.warn(warning)
            return self._finish(rest, earlier, notes, given.failure)

    def _doubts(self, given: Confirmation) -> Iterator[str]:
        subject = self._timer.subject
        if given.external_fault:
            yield f"The {subject} is restored, but the check from the controller failed: {given.external_fault}."
        if given.connection == "not_ssh" and self._seconds:
            yield f"This connection is not SSH, so it was not verified that SSH still gets through the {subject}."

    def _failed_check(self, progress: Progress, notes: Notes, given: Confirmation) -> str | None:
        if progress.due is None or given.connection == "unproven":
            return None
        if given.external_fault and not notes.protects:
            return f"The health check from the controller failed: {given.external_fault}."
        left = progress.due - trial.uptime(self._host)
        fault = notes.check_health and self._health_fault(self._module.params["health_retries"], left)
        return f"The health check failed: {fault}." if fault else None

    def _health_fault(self, retries: int = 0, seconds: float = 0) -> str | None:
        from .._core import health

        return health.fault(self._health_url, self._module.params["health_validate_certs"], retries, seconds)

    def _finish_forgotten(self, record: Record, failure: str) -> dict[str, Any]:
        """The answer of the call that kept the change may have been lost."""
        if not failure and record.state == self._request.state and not trial.live_trial(self._host, self._switch.name):
            rest = self._lifecycle.propose(self._switch.without_spent_risks(self._request))
            if not rest.plan.live:
                return {**self._finish(rest, record), "changed": True}
        forgotten = "The host no longer knows of this change: it has rebooted, or another run has taken over."
        raise VerificationError(f"{failure} {forgotten} {self._in_force()}".lstrip())

    def _finish(self, rest: Proposal, earlier: Record, notes: Notes | None = None, failure: str = "") -> dict[str, Any]:
        """The operations that touch no live rule."""
        try:
            outcome = self._lifecycle.attempt(rest)
        except HotpathError as error:
            if failure:
                raise self._undo_failed(failure, error) from error
            if not rest.plan.operations and not notes:
                raise
            return self._undo(str(error), rest.request, earlier, (notes or rest).protects)
        if failure:
            raise Reverted(f"{failure} {UNDONE} {self._in_force()}")
        return {**self._report(outcome, notes.warnings), **notes.result} if notes else self._report(outcome)

    def _undo(self, failure: str, failed: Request, earlier: Record, protects: bool) -> dict[str, Any]:
        try:
            proposal = self._lifecycle.propose_undo(failed, earlier, protects)
            if proposal and proposal.plan.live:
                return self._try(proposal, failure)
        except HotpathError as error:
            raise self._undo_failed(failure, error) from error
        if proposal is None:
            raise HostError(f"{failure} {self._in_force()} {WAY_OUT}")
        return self._finish(proposal, earlier, failure=failure)

    def _undo_failed(self, failure: str, error: object) -> HotpathError:
        return HostError(f"{failure} Undoing it failed too: {error} {self._in_force()} {WAY_OUT}")

    def _not_kept(self, one: Trial, progress: Progress, failure: str) -> HotpathError:
        if progress.phase is Phase.STUCK:
            return self._stuck(one, progress, failure)
        trial.take_ended(self._host, self._switch.name)
        story = " ".join([progress.cause, *progress.remarks])
        return self._undo_failed(failure, story) if failure else Reverted(f"{story} {UNDONE} {self._in_force()}")

    def _stuck(self, one: Trial, progress: Progress, failure: str = "") -> HotpathError:
        return HostError(
            f"{failure} {progress.cause} The revert failed: {progress.fault} {self._in_force()} Fix the cause: "
            f"{one.unit} tries again every 2 seconds. A reboot also reverts the change.".lstrip()
        )

    def _in_force(self) -> str:
        try:
            return f"The host now has {self._timer.in_force(self._host)}."
        except HotpathError as error:
            return f"Its {self._timer.subject} cannot be read, so assume that it has none: {error}"

    def _report(self, outcome: Applied, warnings: list[str] | None = None) -> dict[str, Any]:
        # Which modules stay is known only once the others are gone.
        for warning in dict.fromkeys([*(warnings or outcome.plan.warnings), *outcome.rest.warnings]):
            self._module.warn(warning)
        return {**entry.result_of(self._module, self._switch, outcome), **outcome.rest.returns}
