"""The module's two calls. The first tries a change under the timer; the second, over a new connection, keeps it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._core import entry, health, lock
from .._core.errors import HotpathError, Refusal, VerificationError, listed
from .._core.health_url import require_usable
from .._core.host import Host
from .._core.journal import Journal
from .._core.lifecycle import Lifecycle, Outcome, Proposal
from .._core.plan import Request
from . import trial
from .running import Move
from .switch import SWITCH
from .trial import Trial

_UNDONE = "The change was undone, and the earlier firewall is in force."
# The revert of 200,000 rules may hold the lock.
_LOCK_PATIENCE_SECONDS = 120


def run(module: AnsibleModule) -> None:
    entry.respond(module, lambda host: _Call(module, host).answer())


class _Call:
    def __init__(self, module: AnsibleModule, host: Host) -> None:
        self._module = module
        self._host = host
        self._request: Request = entry.request_of(module, SWITCH)
        self._journal = Journal(host, SWITCH.name)
        self._lifecycle = Lifecycle(SWITCH, host, self._journal)
        self._seconds: int = module.params["confirm_timeout"]
        self._health_url: str = (module.params["health_url"] or "").strip()

    def answer(self) -> dict[str, Any]:
        trial.check_procedure(self._host, self._module.params)
        require_usable(self._health_url, "health_url (hotpath_health_url in the playbooks)")
        if self._module.check_mode:
            return self._report(self._lifecycle.preview(self._request))
        if self._module.params["confirmation"]:
            return self._confirm(**self._module.params["confirmation"])
        with lock.exclusive():
            return self._begin()

    def _begin(self) -> dict[str, Any]:
        abandoned = trial.open_trials(self._host)
        for one in abandoned:
            one.revert()
        # A run may have been killed just after it made this.
        self._host.remove_directory_if_empty(trial.DIRECTORY)
        proposal = self._lifecycle.propose(self._request)
        move = proposal.plan
        if abandoned:
            move.warnings.append("An earlier change of the firewall was never confirmed, and was reverted first.")
        if isinstance(move, Move) and move.on_trial and self._seconds:
            return self._try(proposal, move)
        result = self._report(self._lifecycle.carry_out(proposal))
        return {**result, "changed": result["changed"] or bool(abandoned)}

    def _try(self, proposal: Proposal, move: Move) -> dict[str, Any]:
        try:
            for step in move.rehearsal:
                self._lifecycle.perform(step)
        except HotpathError as error:
            raise Refusal(f"Nothing was changed, because the change could not have been reverted: {error}") from error
        # A service that is down already must not keep the firewall from coming back.
        protects = self._request.undoes or proposal.record.state == "disabled" != self._request.state
        excused = bool(self._health_url and protects and health.fault(self._health_url))
        if excused:
            move.warnings.append("The health check failed before the change too, so it did not hold the change up.")
        notes = {
            "began": self._host.now().seconds_since_boot,
            "check_health": bool(self._health_url) and not excused,
            "protects": protects,
            "warnings": move.warnings,
            "result": entry.plan_result(self._module, proposal),
        }
        record = proposal.record.expecting(self._request, move, [])
        armed = trial.arm(self._host, self._seconds, move.revert, record, notes)
        try:
            for step in move.steps[: move.on_trial]:
                self._lifecycle.perform(step)
        except HotpathError as error:
            armed.revert()
            raise type(error)(f"{error} {_UNDONE}") from error
        retries = 0 if protects else self._module.params["health_retries"]
        return {"changed": True, "trial": {"token": armed.token, "seconds": self._seconds, "retries": retries}}

    def _confirm(self, token: str, connection: str, external_fault: str | None) -> dict[str, Any]:
        armed = next((one for one in trial.open_trials(self._host) if one.token == token), None)
        notes = armed and armed.notes
        # Outside the lock, so that it cannot hold the timer up.
        objection = notes and self._objection(notes, connection, external_fault)
        with lock.exclusive(patience=_LOCK_PATIENCE_SECONDS):
            if armed is None or not notes or armed.notes is None:
                if armed:
                    armed.revert()
                raise VerificationError(
                    f"The change was not confirmed over a new connection within {self._seconds} seconds, so the host "
                    "reverted it, and the earlier firewall is in force. Check that the rules let a new SSH connection "
                    "in; on a slow host, raise confirm_timeout."
                )
            outcome = self._keep(armed, objection or None)
        if external_fault:
            self._module.warn(f"The firewall is back, but the check from the controller failed: {external_fault}.")
        if connection == "not_ssh":
            self._module.warn("This connection is not SSH, so nothing has shown that SSH still passes the firewall.")
        return {**self._report(outcome, notes["warnings"]), **notes["result"]}

    def _objection(self, notes: dict[str, Any], connection: str, external_fault: str | None) -> str | None:
        if connection == "unproven":
            return (
                "No new SSH connection could be proven: SSH_CONNECTION stayed the same, or is not set. Turn off what "
                "shares the connection or, if you can reach the console, set confirm_timeout to 0."
            )
        if external_fault and not notes["protects"]:
            return f"The health check from the controller failed: {external_fault}."
        left = notes["began"] + self._seconds - self._host.now().seconds_since_boot
        fault = notes["check_health"] and health.fault(self._health_url, self._module.params["health_retries"], left)
        return f"The health check failed: {fault}." if fault else None

    def _keep(self, armed: Trial, objection: str | None) -> Outcome:
        try:
            if objection:
                raise VerificationError(objection)
            earlier = self._journal.load()
            rest = self._lifecycle.propose(self._request, armed.record)
            if isinstance(rest.plan, Move) and rest.plan.on_trial:
                undone = listed([step.purpose for step in rest.plan.steps[: rest.plan.on_trial]], "; ")
                raise VerificationError(f"The host does not show the change. Without effect: {undone}.")
            # The journal has the old rules before the trial's copy of them goes.
            self._journal.save(rest.record)
        except HotpathError as error:
            armed.revert()
            raise type(error)(f"{error} {_UNDONE}") from error
        armed.close()
        return self._lifecycle.carry_out(replace(rest, facts={**rest.facts, "unconfirmed": False}), earlier)

    def _report(self, outcome: Outcome, warnings: list[str] | None = None) -> dict[str, Any]:
        # Which modules stay is known only once the others are gone.
        for warning in dict.fromkeys([*(warnings or outcome.plan.warnings), *outcome.rest.warnings]):
            self._module.warn(warning)
        return {"kept_modules": {}, **entry.result_of(self._module, SWITCH, outcome), **outcome.rest.returns}
