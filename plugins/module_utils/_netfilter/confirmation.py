"""The module's calls. The first arms the timer; a later one, over a new connection, keeps the change or says why not.

No call touches the live rules itself, since that could cut the connection that its answer needs. An answer with the
key `trial` asks the controller to let the timer work, and then to call again.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._core import entry, health, lock
from .._core.errors import HostError, HotpathError, Refusal, Reverted, VerificationError, listed
from .._core.health_url import require_usable
from .._core.host import Host
from .._core.journal import Journal
from .._core.lifecycle import UNDONE, WAY_OUT, Lifecycle, Outcome, Proposal
from .._core.plan import Request
from .._core.record import Record
from . import facts, kernel, timer, trial
from .running import Move
from .switch import SWITCH
from .timer import Progress
from .trial import Trial

# The revert of 200,000 rules may hold the lock.
_LOCK_PATIENCE_SECONDS = 120
_PATIENCE_WITHOUT_TIMER_SECONDS = 540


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
        confirmation = self._module.params["confirmation"]
        if confirmation and confirmation["purpose"] != "abandoned":
            return self._confirm(**confirmation)
        with lock.exclusive():
            return self._begin(after_revert=bool(confirmation))

    def _begin(self, after_revert: bool) -> dict[str, Any]:
        if abandoned := trial.live_trial(self._host):
            return self._take_over(abandoned, after_revert)
        for one in trial.all_trials(self._host):
            one.close()
        # A run may have been killed just after it made this.
        self._host.remove_directory_if_empty(timer.DIRECTORY)
        ended = trial.take_ended(self._host)
        warnings = []
        if ended and ended.went:
            warnings = ["An earlier change of the firewall was never confirmed, and was reverted.", *ended.remarks]
        for warning in warnings:
            self._module.warn(warning)
        proposal = self._lifecycle.propose(self._request)
        if _live_steps(proposal):
            proposal.plan.warnings += warnings
            return self._try(proposal)
        result = self._finish(proposal, proposal.record, {})
        return {**result, "changed": result["changed"] or after_revert}

    def _take_over(self, abandoned: Trial, tried_already: bool) -> dict[str, Any]:
        progress = abandoned.progress
        if progress is None or (tried_already and progress.phase != "stuck"):
            raise Refusal(
                f"Another change of the firewall waits for its confirmation. Run this again when {abandoned.unit} has "
                "ended. Do not stop that unit: it reverts the change."
            )
        if tried_already:
            raise self._stuck(abandoned, progress)
        abandoned.object("Another run found the change unconfirmed, and had it reverted.")
        return self._ask_controller(abandoned, "abandoned")

    def _try(self, proposal: Proposal, failure: str = "") -> dict[str, Any]:
        """`failure` is why the change is made, where it undoes another."""
        move = proposal.plan
        assert isinstance(move, Move)
        checks_health = bool(self._health_url and self._seconds and not failure)
        # A service that is down already must not keep the firewall from coming back.
        if checks_health and proposal.protects and health.fault(self._health_url):
            checks_health = False
            move.warnings.append("The health check failed before the change too, so it did not hold the change up.")
        notes = {
            "check_health": checks_health,
            "protects": proposal.protects,
            "earlier": facts.in_force(kernel.observe(self._host)),
            "warnings": move.warnings,
            "result": entry.plan_result(self._module, proposal),
        }
        record = proposal.record.expecting(proposal.request, move, [])
        armed = trial.arm(self._host, move.steps[: move.on_trial], self._seconds, move.rehearsable, record, notes)
        return self._ask_controller(armed, "undo" if failure else "change", failure)

    def _ask_controller(self, one: Trial, purpose: str, failure: str = "") -> dict[str, Any]:
        notes, awaits_revert = one.notes, self._host.exists(f"{one.folder}/{timer.OBJECTION}")
        order = {
            "command": one.command,
            "seconds": 0 if purpose == "abandoned" else self._seconds,
            "patience": self._seconds or _PATIENCE_WITHOUT_TIMER_SECONDS,
            "awaits_revert": awaits_revert,
            "checks_outside": bool(self._seconds and purpose == "change" and not awaits_revert),
            "retries": 0 if notes.get("protects") else self._module.params["health_retries"],
            "earlier": notes.get("earlier"),
            "confirmation": {"token": one.token, "purpose": purpose, "failure": failure},
        }
        return {"changed": True, "trial": order}

    def _confirm(
        self, token: str, purpose: str, failure: str, connection: str, external_fault: str | None
    ) -> dict[str, Any]:
        one = Trial(self._host, token)
        notes = one.notes
        # Outside the lock, so that it cannot hold the timer up.
        objection = self._objection(one, notes, connection, external_fault)
        with lock.exclusive(patience=_LOCK_PATIENCE_SECONDS):
            progress, earlier = one.progress, self._journal.load()
            if progress is None:
                return self._finish_forgotten(earlier, failure)
            if progress.phase in ("ended", "stuck"):
                raise self._not_kept(one, progress, failure)
            if progress.phase != "changed" or self._host.exists(f"{one.folder}/{timer.OBJECTION}"):
                return self._ask_controller(one, purpose, failure)
            try:
                rest = self._keep(one, objection)
            except HotpathError as error:
                one.object(str(error))
                return self._ask_controller(one, purpose, failure)
            if external_fault:
                self._module.warn(f"The firewall is back, but the check from the controller failed: {external_fault}.")
            if connection == "not_ssh" and self._seconds:
                self._module.warn(
                    "This connection is not SSH, so nothing has shown that SSH still passes the firewall."
                )
            return self._finish(rest, earlier, notes, failure)

    def _objection(self, one: Trial, notes: dict[str, Any], connection: str, external_fault: str | None) -> str | None:
        progress = one.progress
        if not notes or progress is None or progress.phase != "changed" or progress.due is None:
            return None
        if connection == "unproven":
            return (
                "No new SSH connection could be proven: SSH_CONNECTION stayed the same, or is not set. Turn off what "
                "shares the connection or, if you can reach the console, set confirm_timeout to 0."
            )
        if external_fault and not notes["protects"]:
            return f"The health check from the controller failed: {external_fault}."
        left = progress.due - timer.uptime(self._host)
        fault = notes["check_health"] and health.fault(self._health_url, self._module.params["health_retries"], left)
        return f"The health check failed: {fault}." if fault else None

    def _keep(self, one: Trial, objection: str | None) -> Proposal:
        """Journals the live change and stops its timer. Returns what is left to do."""
        record = one.record
        if objection or record is None or record.request is None:
            raise VerificationError(objection)
        # What the user gave up was there before the change. Whatever is in the way now has come since.
        request = SWITCH.without_spent_risks(record.request)
        try:
            rest = self._lifecycle.propose(request, record)
        except Refusal as error:
            raise VerificationError("Someone changed the firewall during the move. Run this again.") from error
        if left := _live_steps(rest):
            raise VerificationError(f"The host does not show the change. Without effect: {listed(left, '; ')}.")
        # The journal has the old rules before the trial's copy of them goes.
        self._journal.save(rest.record)
        one.close()
        return replace(rest, facts={**rest.facts, "unconfirmed": False})

    def _finish_forgotten(self, record: Record, failure: str) -> dict[str, Any]:
        """The answer of the call that kept the change may have been lost."""
        if not failure and record.state == self._request.state and not trial.live_trial(self._host):
            rest = self._lifecycle.propose(SWITCH.without_spent_risks(self._request))
            if not _live_steps(rest):
                return {**self._finish(rest, record, {}), "changed": True}
        forgotten = "The host no longer knows of this change: it has rebooted, or another run has taken over."
        raise VerificationError(f"{failure} {forgotten} {self._in_force()}".lstrip())

    def _finish(self, rest: Proposal, earlier: Record, notes: dict[str, Any], failure: str = "") -> dict[str, Any]:
        """The steps that touch no live rule."""
        try:
            outcome = self._lifecycle.attempt(rest)
        except HotpathError as error:
            if failure:
                raise self._undo_failed(failure, error) from error
            if not rest.plan.steps and not notes:
                raise
            return self._undo(str(error), rest.request, earlier, notes.get("protects", rest.protects))
        if failure:
            raise Reverted(f"{failure} {UNDONE} {self._in_force()}")
        return {**self._report(outcome, notes.get("warnings")), **notes.get("result", {})}

    def _undo(self, failure: str, failed: Request, earlier: Record, protects: bool) -> dict[str, Any]:
        request = self._lifecycle.undo_of(failed, earlier, protects)
        if request is None:
            raise HostError(f"{failure} {self._in_force()} {WAY_OUT}")
        try:
            proposal = self._lifecycle.propose(request, self._journal.load())
            if _live_steps(proposal):
                return self._try(proposal, failure)
        except HotpathError as error:
            raise self._undo_failed(failure, error) from error
        return self._finish(proposal, earlier, {}, failure)

    def _undo_failed(self, failure: str, error: object) -> HotpathError:
        return HostError(f"{failure} Undoing it failed too: {error} {self._in_force()} {WAY_OUT}")

    def _not_kept(self, one: Trial, progress: Progress, failure: str) -> HotpathError:
        if progress.phase == "stuck":
            return self._stuck(one, progress, failure)
        trial.take_ended(self._host)
        story = " ".join([progress.cause, *progress.remarks])
        return self._undo_failed(failure, story) if failure else Reverted(f"{story} {UNDONE} {self._in_force()}")

    def _stuck(self, one: Trial, progress: Progress, failure: str = "") -> HotpathError:
        return HostError(
            f"{failure} {progress.cause} The revert failed: {progress.fault} {self._in_force()} Mend the cause: "
            f"{one.unit} tries again every 2 seconds. A reboot also ends the change.".lstrip()
        )

    def _in_force(self) -> str:
        try:
            return f"The host now has {facts.in_force(kernel.observe(self._host))}."
        except HotpathError as error:
            return f"Its firewall cannot be read, so assume that it has none: {error}"

    def _report(self, outcome: Outcome, warnings: list[str] | None = None) -> dict[str, Any]:
        # Which modules stay is known only once the others are gone.
        for warning in dict.fromkeys([*(warnings or outcome.plan.warnings), *outcome.rest.warnings]):
            self._module.warn(warning)
        return {"kept_modules": {}, **entry.result_of(self._module, SWITCH, outcome), **outcome.rest.returns}


def _live_steps(proposal: Proposal) -> list[str]:
    move = proposal.plan
    return [step.purpose for step in move.steps[: move.on_trial]] if isinstance(move, Move) else []
