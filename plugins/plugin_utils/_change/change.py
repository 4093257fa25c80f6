"""One host's change: it converges, is checked, and is rolled back after a failure."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._core.errors import HotpathError, listed
from .._input.requests import Parameters
from .convergence import Convergence
from .model import SwitchPlan
from .outcome import Outcome, Status
from .policy import Interruptions, Policy
from .rollback import Rollback
from .target import Target


class Change:
    def __init__(
        self,
        target: Target,
        policy: Policy,
        requests: Mapping[str, Parameters],
        plans: Mapping[str, SwitchPlan],
        repeat: Interruptions | None = None,
    ) -> None:
        """`repeat` is done even with nothing pending, so that tune treats both sides of a pair alike."""
        self._target, self._policy, self._requests, self._plans = target, policy, requests, plans
        self._repeat = repeat or Interruptions()
        self._work = Convergence(target, policy, plans)
        self._rollback = Rollback(self._work, requests, self._repeat)
        self.returned, self.results = self._work.returned, self._work.results
        # Before the run; None where that was not asked.
        self.was_healthy: bool | None = None
        # Whether the switches came into the state that was asked for, whatever the check then said.
        self.arrived = False
        self.undone: list[str] = []
        self.cause = ""

    @property
    def pending(self) -> Interruptions:
        return self._work.pending

    @property
    def disturbs(self) -> bool:
        """Before the run: whether it has anything to change, restart or reboot."""
        return any(result.changes for result in self.results.values()) or bool(self.pending.allowed_by(self._policy))

    def run(self, was_drained: bool = False, load_follows: bool = False) -> Outcome:
        if self._target.check_mode:
            return self._preview()
        work, plans = self._work, self._plans.values()
        # A host that we never changed must not hold up the restore of the others.
        needs_check = self.disturbs or was_drained or bool(self._repeat) or any(not plan.undoes for plan in plans)
        try:
            if all(plan.idle for plan in plans):
                self._show_plans()
            else:
                if self._policy.health_url and self.disturbs and any(one.protects and not one.idle for one in plans):
                    self.was_healthy = work.check.is_healthy(patiently=False)
                repairs = all(plan.protects for plan in plans)
                work.converge(self._requests, work.recreation.for_repair(self._repeat) if repairs else self._repeat)
            self.arrived = not self.pending and not work.failures
            if needs_check:
                work.check.require_well(load_follows)
            work.recreation.release()
        except HotpathError as error:
            self.cause = " ".join([*(work.failures or []), str(error)])
            outcome = self._rollback.run(self.cause, bool(self.was_healthy))
            self.arrived, self.undone = self.arrived and not self._rollback.has_switched, self._rollback.undone
            return outcome
        return self._part_way_back(work.failures) if work.failures else self._success()

    def _part_way_back(self, failures: list[str]) -> Outcome:
        self.cause, work, results = " ".join(failures), self._work, self.results
        off = [name for name in self._requests if name not in results or results[name].pending or name in work.waiting]
        back = [name for name in self._requests if name in work.touched and name not in off]
        told = [
            self.cause,
            f"So the protection of {', '.join(off)} is still off, wholly or in part." if off else "",
            f"This run restored {', '.join(back)}." if back else "",
            self._success().reason,
        ]
        status: Status = "failed" if work.touched - work.reverted else "undone" if work.touched else "untouched"
        return Outcome(status, " ".join(filter(None, told)))

    def _preview(self) -> Outcome:
        self._show_plans()
        changes = [change for result in self.results.values() for change in result.changes]
        return Outcome("would change", f"A real run would {listed(changes, '; ')}.") if changes else self._success()

    def _show_plans(self) -> None:
        for plan in self._plans.values():
            self._target.show({**plan.returned, "warnings": plan.cautions})

    def _success(self) -> Outcome:
        if not self.pending:
            left_out = [what for result in self.results.values() for what in result.left_out]
            return Outcome("done", f"Left out: {listed(left_out, '; ')}." if left_out else "")
        waiting = f" Until then, {', '.join(self._work.waiting)} is not switched." if self._work.waiting else ""
        return Outcome("pending", f"It needs {self.pending.as_needs()}.{waiting}")
