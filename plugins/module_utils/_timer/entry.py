"""The module's calls. The first arms the timer; a later one, over a new connection, keeps the change or says why not.

No call touches what is live itself, since that could cut the connection that its answer needs. An answer with the
key `trial` asks the controller to let the timer work, and then to call again.
"""

from __future__ import annotations

from typing import Any, ContextManager

from ansible.module_utils.basic import AnsibleModule

from .._core import entry, lease, lock
from .._core.errors import HostError, HotpathError, Refusal, Reverted, VerificationError
from .._core.host import Host
from .._core.journal import Journal
from .._core.lifecycle import UNDONE, WAY_OUT, Applied, Lifecycle, Proposal
from .._core.plan import Request
from .._core.record import Record
from .._core.switch import Switch
from . import trial
from .keeping import keep, live_operations
from .trial import OBJECTION, Trial, TrialState

# The revert of 200,000 rules may hold the lock.
_LOCK_PATIENCE_SECONDS = 120
_PATIENCE_WITHOUT_TIMER_SECONDS = 540


def run_timed_switch(module: AnsibleModule, switch: Switch[Any]) -> None:
    entry.respond(module, lambda host: _Call(module, host, switch).answer())


class _Call:
    def __init__(self, module: AnsibleModule, host: Host, switch: Switch[Any]) -> None:
        assert switch.timer
        self._switch, self._timer = switch, switch.timer
        self._module = module
        self._host = host
        self._request: Request = entry.request_of(module, switch)
        self._journal = Journal(host, switch.name)
        self._lifecycle = Lifecycle(switch, host, self._journal)
        self._seconds: int = module.params["confirm_timeout"]
        self._health_url: str = (module.params["health_url"] or "").strip()

    def answer(self) -> dict[str, Any]:
        if self._module.check_mode:
            entry.require_no_lease(self._module, self._host)
            return self._report(
                self._lifecycle.preview(self._request, trial.unconfirmed_record(self._host, self._switch.name))
            )
        if (alternation := self._module.params["alternation"]) is not None:
            from .alternating import begin, end

            with self._changing(_LOCK_PATIENCE_SECONDS):
                return (end if alternation else begin)(self._switch, self._host, self._request, **alternation)
        confirmation = self._module.params["confirmation"]
        if confirmation and confirmation["purpose"] != "abandoned":
            return self._confirm(**confirmation)
        with self._changing(lock.PATIENCE_SECONDS):
            return self._begin(after_revert=bool(confirmation))

    def _changing(self, patience: float) -> ContextManager[None]:
        return lease.changing(self._host, self._switch.name, self._request, patience)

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
        if live_operations(proposal):
            proposal.plan.warnings += warnings
            return self._try(proposal)
        result = self._finish(proposal, proposal.record, {})
        return {**result, "changed": result["changed"] or after_revert}

    def _take_over(self, abandoned: Trial, tried_already: bool) -> dict[str, Any]:
        progress = abandoned.progress
        if progress is None or (tried_already and progress.phase != "stuck"):
            raise Refusal(
                f"Another change of the {self._timer.subject} is waiting for confirmation. Run this again when "
                f"{abandoned.unit} has ended. Do not stop that unit: it reverts the change."
            )
        if tried_already:
            raise self._stuck(abandoned, progress)
        abandoned.object("Another run found the change unconfirmed, and reverted it.")
        return self._ask_controller(abandoned, "abandoned")

    def _try(self, proposal: Proposal, failure: str = "") -> dict[str, Any]:
        """`failure` is why the change is made, where it undoes another."""
        from .arming import arm_for

        move = proposal.plan
        checks_health = bool(self._health_url and self._seconds and not failure)
        # A service that is down already must not keep a protection from coming back.
        if checks_health and proposal.protects and self._health_fault():
            checks_health = False
            move.warnings.append("The health check failed before the change too, so it did not block the change.")
        notes = {
            "check_health": checks_health,
            "protects": proposal.protects,
            "forwarded_ports": move.forwarded_ports,
            "earlier": self._timer.in_force(self._host),
            "warnings": move.warnings,
            "result": entry.plan_result(self._module, proposal),
        }
        armed = arm_for(self._switch, self._host, proposal, self._seconds, notes)
        return self._ask_controller(armed, "undo" if failure else "change", failure)

    def _ask_controller(self, one: Trial, purpose: str, failure: str = "") -> dict[str, Any]:
        notes, awaits_revert = one.notes, self._host.exists(f"{one.folder}/{OBJECTION}")
        order = {
            "subject": self._timer.subject,
            "command": one.command,
            "seconds": 0 if purpose == "abandoned" else self._seconds,
            "patience": self._seconds or _PATIENCE_WITHOUT_TIMER_SECONDS,
            "awaits_revert": awaits_revert,
            "checks_outside": bool(self._seconds and purpose == "change" and not awaits_revert),
            "protects": bool(notes.get("protects")),
            "forwarded_ports": notes.get("forwarded_ports", []),
            "earlier": notes.get("earlier"),
            "confirmation": {"token": one.token, "purpose": purpose, "failure": failure},
        }
        return {"changed": True, "trial": order}

    def _confirm(
        self, token: str, purpose: str, failure: str, connection: str, external_fault: str | None
    ) -> dict[str, Any]:
        one = Trial(self._host, self._switch.name, token)
        notes = one.notes
        # Outside the lock, so that it cannot hold the timer up.
        objection = self._objection(one, notes, connection, external_fault)
        with self._changing(_LOCK_PATIENCE_SECONDS):
            progress, earlier = one.progress, self._journal.load()
            if progress is None:
                return self._finish_forgotten(earlier, failure)
            if progress.phase in ("ended", "stuck"):
                raise self._not_kept(one, progress, failure)
            if progress.phase != "changed" or self._host.exists(f"{one.folder}/{OBJECTION}"):
                return self._ask_controller(one, purpose, failure)
            try:
                rest = keep(self._switch, one, objection)
            except HotpathError as error:
                one.object(str(error))
                return self._ask_controller(one, purpose, failure)
            for remark in progress.remarks:
                self._module.warn(remark)
            if external_fault:
                self._module.warn(
                    f"The {self._timer.subject} is restored, but the check from the controller failed: "
                    f"{external_fault}."
                )
            if connection == "not_ssh" and self._seconds:
                self._module.warn(
                    "This connection is not SSH, so it was not verified that SSH still gets through the "
                    f"{self._timer.subject}."
                )
            return self._finish(rest, earlier, notes, failure)

    def _objection(self, one: Trial, notes: dict[str, Any], connection: str, external_fault: str | None) -> str | None:
        progress = one.progress
        if not notes or progress is None or progress.phase != "changed" or progress.due is None:
            return None
        if connection == "unproven":
            return (
                "No new SSH connection could be verified: SSH_CONNECTION stayed the same, or is not set. Turn off "
                "SSH connection sharing or, if you can reach the console, set confirm_timeout to 0."
            )
        if external_fault and not notes["protects"]:
            return f"The health check from the controller failed: {external_fault}."
        left = progress.due - trial.uptime(self._host)
        fault = notes["check_health"] and self._health_fault(self._module.params["health_retries"], left)
        return f"The health check failed: {fault}." if fault else None

    def _health_fault(self, retries: int = 0, seconds: float = 0) -> str | None:
        from .._core import health

        return health.fault(self._health_url, self._module.params["health_validate_certs"], retries, seconds)

    def _finish_forgotten(self, record: Record, failure: str) -> dict[str, Any]:
        """The answer of the call that kept the change may have been lost."""
        if not failure and record.state == self._request.state and not trial.live_trial(self._host, self._switch.name):
            rest = self._lifecycle.propose(self._switch.without_spent_risks(self._request))
            if not live_operations(rest):
                return {**self._finish(rest, record, {}), "changed": True}
        forgotten = "The host no longer knows of this change: it has rebooted, or another run has taken over."
        raise VerificationError(f"{failure} {forgotten} {self._in_force()}".lstrip())

    def _finish(self, rest: Proposal, earlier: Record, notes: dict[str, Any], failure: str = "") -> dict[str, Any]:
        """The operations that touch no live rule."""
        try:
            outcome = self._lifecycle.attempt(rest)
        except HotpathError as error:
            if failure:
                raise self._undo_failed(failure, error) from error
            if not rest.plan.operations and not notes:
                raise
            return self._undo(str(error), rest.request, earlier, notes.get("protects", rest.protects))
        if failure:
            raise Reverted(f"{failure} {UNDONE} {self._in_force()}")
        return {**self._report(outcome, notes.get("warnings")), **notes.get("result", {})}

    def _undo(self, failure: str, failed: Request, earlier: Record, protects: bool) -> dict[str, Any]:
        try:
            proposal = self._lifecycle.propose_undo(failed, earlier, protects)
            if proposal and live_operations(proposal):
                return self._try(proposal, failure)
        except HotpathError as error:
            raise self._undo_failed(failure, error) from error
        if proposal is None:
            raise HostError(f"{failure} {self._in_force()} {WAY_OUT}")
        return self._finish(proposal, earlier, {}, failure)

    def _undo_failed(self, failure: str, error: object) -> HotpathError:
        return HostError(f"{failure} Undoing it failed too: {error} {self._in_force()} {WAY_OUT}")

    def _not_kept(self, one: Trial, progress: TrialState, failure: str) -> HotpathError:
        if progress.phase == "stuck":
            return self._stuck(one, progress, failure)
        trial.take_ended(self._host, self._switch.name)
        story = " ".join([progress.cause, *progress.remarks])
        return self._undo_failed(failure, story) if failure else Reverted(f"{story} {UNDONE} {self._in_force()}")

    def _stuck(self, one: Trial, progress: TrialState, failure: str = "") -> HotpathError:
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
