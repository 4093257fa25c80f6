"""One host's change: it converges, is checked, and is rolled back after a failure."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._core.errors import HotpathError, Unreachable, VerificationError, listed
from .._input.requests import Parameters, going_back
from .convergence import Convergence
from .model import Outcome, Status, SwitchPlan
from .policy import Interruptions, Policy
from .target import Target


class Change(Convergence):
    def __init__(
        self,
        target: Target,
        policy: Policy,
        requests: Mapping[str, Parameters],
        plans: Mapping[str, SwitchPlan],
        repeat: Interruptions | None = None,
    ) -> None:
        """`repeat` is done even with nothing pending, so that tune treats both sides of a pair alike."""
        super().__init__(target, policy, plans)
        self._requests, self._repeat = requests, repeat or Interruptions()
        # How each container was made. Once failed tasks have removed it, the host no longer shows that.
        self._containers = dict(self._repeat.recreate)
        for result in self.results.values():
            self._containers.update(result.containers)
        # Before the run; None where that was not asked.
        self.was_healthy: bool | None = None
        # Whether the switches came into the state that was asked for, whatever the check then said.
        self.arrived = False
        self.undone: list[str] = []
        self.cause = ""

    @property
    def disturbs(self) -> bool:
        """Before the run: whether it has anything to change, restart or reboot."""
        return any(result.changes for result in self.results.values()) or bool(self.pending.allowed_by(self.policy))

    def run(self, was_drained: bool = False, load_follows: bool = False) -> Outcome:
        if self.target.check_mode:
            return self._preview()
        plans = self.plans.values()
        # A host that we never changed must not hold up the restore of the others.
        needs_check = self.disturbs or was_drained or bool(self._repeat) or any(not plan.undoes for plan in plans)
        try:
            if all(plan.idle for plan in plans):
                self._show_plans()
            else:
                if self.policy.health_url and self.disturbs and any(one.protects and not one.idle for one in plans):
                    self.was_healthy = self.check.is_healthy(patiently=False)
                repairs = all(plan.protects for plan in plans)
                self.converge(self._requests, self.recreation.for_repair(self._repeat) if repairs else self._repeat)
            self.arrived = not self.pending and not self.failures
            if needs_check:
                self.check.require_well(load_follows)
            self.recreation.release()
        except HotpathError as error:
            self.cause = " ".join([*(self.failures or []), str(error)])
            return self._roll_back(self.cause)
        return self._part_way_back(self.failures) if self.failures else self._success()

    def _part_way_back(self, failures: list[str]) -> Outcome:
        self.cause, results = " ".join(failures), self.results
        off = [name for name in self._requests if name not in results or results[name].pending or name in self.waiting]
        back = [name for name in self._requests if name in self.touched and name not in off]
        told = [
            self.cause,
            f"So the protection of {', '.join(off)} is still off, wholly or in part." if off else "",
            f"This run restored {', '.join(back)}." if back else "",
            self._success().reason,
        ]
        status: Status = "failed" if self.touched - self.reverted else "undone" if self.touched else "untouched"
        return Outcome(status, " ".join(filter(None, told)))

    def _preview(self) -> Outcome:
        self._show_plans()
        changes = [change for result in self.results.values() for change in result.changes]
        allowed = self.pending.allowed_by(self.policy)
        told = [f"A real run would {listed(changes, '; ')}."] if changes else []
        told += [f"The host would get {allowed.as_needs(with_variables=False)}."] if allowed else []
        if not told:
            return self._success()
        if forbidden := self.pending.without(allowed):
            told.append(f"It would still need {forbidden.as_needs()}.")
        return Outcome("would change", " ".join(told))

    def _show_plans(self) -> None:
        for plan in self.plans.values():
            self.target.show({**plan.returned, "warnings": plan.cautions})

    def _success(self) -> Outcome:
        if not self.pending:
            left_out = [what for result in self.results.values() for what in result.left_out]
            return Outcome("done", f"Left out: {listed(left_out, '; ')}." if left_out else "")
        waiting = f" Until then, {', '.join(self.waiting)} is not switched." if self.waiting else ""
        return Outcome("pending", f"It needs {self.pending.as_needs()}.{waiting}")

    def _roll_back(self, cause: str) -> Outcome:
        """It is the only rollback on the controller."""
        touched = [name for name in self._requests if name in self.touched and not self.plans[name].idle]
        try:
            self.target.await_answer(self.policy.reconnect_timeout)
            harmed = self.was_healthy and not self.check.is_healthy(patiently=True)
        except Unreachable:
            left = f"This run's change of {', '.join(touched)} may be in force." if touched else "It was not changed."
            return Outcome("lost", f"{cause} The host does not answer. {left}", sound=False, stays=bool(touched))
        except HotpathError:
            # A check that cannot run shows no harm, and must not hold the rollback up.
            harmed = False
        try:
            self.recreation.put_back()
        except HotpathError as error:
            cause = f"{cause} {error}"
        if not touched:
            return Outcome("untouched", f"{cause} This run changed nothing there.", sound=False)
        # A protection that has returned is removed again only where it has harmed a service that was healthy.
        ways = {
            name: self.plans[name].way_back
            for name in reversed(touched)
            if name not in self.reverted and (harmed or not self.plans[name].protects)
        }
        try:
            self._take(ways)
        except HotpathError as error:
            return Outcome("failed", f"{cause} Undoing this run's changes failed too: {error}", sound=False, stays=True)
        self.undone = [name for name in touched if ways.get(name) or name in self.reverted]
        return self._after_rollback(cause, touched)

    def _take(self, ways: Mapping[str, list[Parameters]]) -> None:
        # What a failed restart left down, or a failed recreation left missing, shows as pending nowhere.
        made = {name: self._containers.get(name, options) for name, options in self.interrupted.recreate.items()}
        repeat = self.recreation.for_repair(Interruptions(False, self.interrupted.restart, made))
        self.failures = []
        for index in range(max(map(len, ways.values()), default=0)):
            self.arrived = False
            turn = {name: going_back(self._requests[name], way[index]) for name, way in ways.items() if way[index:]}
            self.converge(turn, Interruptions() if index else repeat)
            with self.part():
                self.recreation.release()
            if self.failures:
                raise VerificationError(" ".join(self.failures))

    def _after_rollback(self, cause: str, touched: list[str]) -> Outcome:
        weakened = [name for name in self.undone if self.plans[name].protects]
        loss = f" So the protection of {', '.join(weakened)} is still off." if weakened else ""
        if staying := [name for name in touched if name not in self.undone]:
            kept = (
                f"{cause} What this run did for {', '.join(staying)} stays, since a rollback could remove a protection."
            )
            return Outcome("failed", f"{kept}{loss} inspect shows what is in force.", sound=False)
        told = f"{cause} This run's changes ({', '.join(touched)}) were undone.{loss}"
        try:
            self.check.require_well()
        except HotpathError as error:
            return Outcome("undone", f"{told} After that: {error}", sound=False)
        return Outcome("undone", told)
