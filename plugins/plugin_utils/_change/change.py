"""One host's change: switch, restart or reboot, verify, check, and after a failure the rollback."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._core.errors import HotpathError, Refusal, Reverted, VerificationError, listed
from ...module_utils._core.plan import Pending
from ...module_utils._switches import order
from ...module_utils._switches.register import SWITCHES
from ...module_utils._switches.survey import is_guarded
from .._ansible.remote import Unreachable
from .._codec import decode, plain
from .._input.requests import Parameters, going_back
from .._input.variables import names_of
from .model import Interruptions, Outcome, Policy, Result, Status, SwitchPlan, recipe_of
from .outside import CLOSED_PORTS
from .recreation import Recreation
from .replay import Recipe, UserTasks
from .service_check import ServiceCheck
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
        # Each switch's latest return values; until it is called, those of its plan.
        self.returned = {name: plan.returned for name, plan in plans.items() if plan.returned}
        self._check = ServiceCheck(target, policy)
        self._recreation = Recreation(target, policy)
        # How each container was made. Once failed tasks have removed it, the host no longer shows that.
        self._containers = dict(self._repeat.recreate)
        for result in self.results.values():
            self._containers.update(result.containers)
        self._interrupted = Interruptions()
        self._touched: set[str] = set()
        self._reverted: set[str] = set()
        self._waiting: list[str] = []
        # Before the run; None where that was not asked.
        self.was_healthy: bool | None = None
        # On the way back, one part that fails holds up no other. Its cause is then kept here.
        self._failures: list[str] | None = [] if all(plan.protects for plan in plans.values()) else None
        # Whether the switches came into the state that was asked for, whatever the check then said.
        self.arrived = False
        self.undone: list[str] = []
        self.cause = ""

    @property
    def results(self) -> dict[str, Result]:
        return {name: decode(Result, one) for name, one in self.returned.items() if not one.get("failed")}

    @property
    def pending(self) -> Interruptions:
        return Interruptions.of_all(result.needs for result in self.results.values())

    @property
    def disturbs(self) -> bool:
        """Before the run: whether it has anything to change, restart or reboot."""
        return any(result.changes for result in self.results.values()) or bool(self.pending.allowed_by(self._policy))

    def run(self, was_drained: bool = False, load_follows: bool = False) -> Outcome:
        if self._target.check_mode:
            return self._preview()
        plans = self._plans.values()
        # A host that we never changed must not hold up the restore of the others.
        needs_check = self.disturbs or was_drained or bool(self._repeat) or any(not plan.undoes for plan in plans)
        try:
            if all(plan.idle for plan in plans):
                self._show_plans()
            else:
                if self._policy.health_url and self.disturbs and any(one.protects and not one.idle for one in plans):
                    self.was_healthy = self._check.is_healthy(patiently=False)
                repairs = all(plan.protects for plan in plans)
                self._converge(self._requests, self._recreation.for_repair(self._repeat) if repairs else self._repeat)
            self.arrived = not self.pending and not self._failures
            if needs_check:
                self._check.require_well(load_follows)
            self._recreation.release()
        except HotpathError as error:
            self.cause = " ".join([*(self._failures or []), str(error)])
            return self._roll_back(self.cause)
        return self._part_way_back(self._failures) if self._failures else self._success()

    def _part_way_back(self, failures: list[str]) -> Outcome:
        self.cause, results = " ".join(failures), self.results
        off = [name for name in self._requests if name not in results or results[name].pending or name in self._waiting]
        back = [name for name in self._requests if name in self._touched and name not in off]
        told = [
            self.cause,
            f"So the protection of {', '.join(off)} is still off, wholly or in part." if off else "",
            f"This run restored {', '.join(back)}." if back else "",
            self._success().reason,
        ]
        status: Status = "failed" if self._touched - self._reverted else "undone" if self._touched else "untouched"
        return Outcome(status, " ".join(filter(None, told)))

    @contextlib.contextmanager
    def _part(self, name: str = "") -> Iterator[None]:
        try:
            yield
        except HotpathError as error:
            if self._failures is None or isinstance(error, Unreachable):
                raise
            self._failures.append(f"{name}: {error}" if name else str(error))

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
        waiting = f" Until then, {', '.join(self._waiting)} is not switched." if self._waiting else ""
        return Outcome("pending", f"It needs {self.pending.as_needs()}.{waiting}")

    def _converge(self, requests: Mapping[str, Parameters], repeat: Interruptions) -> None:
        """All switches share one round of interruptions, unless one has to wait for another's."""
        called: dict[str, Parameters] = {}
        for name in order.in_order(requests):
            awaited = [] if self._plans[name].idle else order.awaited(name, requests)
            if self._is_pending(awaited):
                repeat = repeat.without(self._settle(called, Interruptions()))
            elif awaited and self._failures is not None and repeat.restart:
                # What a killed restart has left down is pending nowhere, and this undo may need it.
                repeat = repeat.without(self._settle(called, Interruptions(restart=repeat.restart)))
            # What is still pending was not allowed, and the outcome says so.
            if self._is_pending(awaited):
                self._waiting.append(name)
            else:
                called[name] = requests[name]
                self._call(name, requests[name])
        self._settle(called, repeat)

    def _is_pending(self, names: list[str]) -> bool:
        """One that has failed is not waited for. If the next cannot do without it, that one refuses."""
        return any(result.pending for name, result in self.results.items() if name in names)

    def _settle(self, called: Mapping[str, Parameters], repeat: Interruptions) -> Interruptions:
        """Brings their changes into effect, as far as that is allowed. Returns what it took."""
        results = {name: self.results[name] for name in called if name in self.results}
        called = {name: called[name] for name in results}
        needed = Interruptions.of_all([*(result.needs for result in results.values()), repeat])
        due = self._without_harmful(needed.allowed_by(self._policy), called)
        # A new container must also be as the switches want it that this run leaves alone.
        others = [name for name, switch in SWITCHES.items() if switch.recreates and name not in called]
        bystanders: dict[str, Result] = {}
        recipes: list[Recipe] = []
        with self._part():
            bystanders = self._target.journalled(others) if due.recreate and others else {}
            recipes = [recipe_of(*one, [*results.values(), *bystanders.values()]) for one in due.recreate.items()]
        if not (due := replace(due, recreate={recipe.name: due.recreate[recipe.name] for recipe in recipes})):
            return due
        # This run now brings into effect what an earlier one may have left pending.
        settled = [name for name, result in results.items() if _settles(due, result.needs)]
        self._touched.update(settled)
        if not due.reboot and any(_must_keep_ports(name, called[name]) for name in settled):
            self._check.watch_ports()
        self._interrupt(due, needed, recipes, called)
        # What sees whether a new container serves comes first, while the old one can still return.
        for name in sorted(called, key=lambda name: not results[name].host_network):
            self._call(name, called[name])
            with self._part():
                self._recreation.judge(name, results[name], self.results.get(name))
        with self._part():
            bystanders = self._target.journalled(list(bystanders)) if bystanders else {}
            left = [Interruptions(recreate=result.needs.recreate) for result in bystanders.values()]
            left += [result.needs for name, result in self.results.items() if name in called]
            _require_effect(self._recreation.without_failed(due), Interruptions.of_all(left))
        return due

    def _without_harmful(self, due: Interruptions, called: Mapping[str, Parameters]) -> Interruptions:
        """Every restart passes here, also that of a rollback or a sample, which no plan has foreseen."""
        accepted = [risk for parameters in called.values() for risk in names_of(parameters.get("accept"))]
        objections = self._target.objections_to(due.restart, accepted) if is_guarded(due.restart) else {}
        for service, objection in objections.items():
            if service in self.pending.restart and objection not in (self._failures or []):
                with self._part():
                    raise Refusal(objection)
        return due.without(Interruptions(restart=tuple(objections)))

    def _call(self, name: str, parameters: Parameters) -> None:
        with self._part(name):
            try:
                self.returned[name] = self._perform(name, parameters)
            except HotpathError as error:
                self.returned[name] = {"failed": True, "msg": str(error)}
                # The host reverts this call only, and not an earlier one.
                if isinstance(error, Reverted) and name not in self._touched:
                    self._reverted.add(name)
                # A refusal wrote nothing. It may come from another run's lock, whose change is not ours to undo.
                if not isinstance(error, Refusal):
                    self._touched.add(name)
                raise
            if self.returned[name]["changed"]:
                self._touched.add(name)

    def _perform(self, name: str, parameters: Parameters) -> dict[str, Any]:
        """A step of the user's own is a file of tasks. Nothing shows what they did, so they count as a change."""
        if "tasks" not in parameters:
            return self._target.switch(name, parameters)
        self._check.watch(self._policy.services, [])
        self._target.run_tasks(UserTasks(parameters["tasks"]))
        self._check.note_start()
        return dict(plain(Result(True, [], [], [], Pending(), {})))

    def _interrupt(
        self, due: Interruptions, needed: Interruptions, recipes: list[Recipe], called: Mapping[str, Parameters]
    ) -> None:
        with self._part():
            self._recreation.release()
        self._check.watch([*needed.restart, *self._policy.services] if due.reboot else due.restart, list(due.recreate))
        self._interrupted = Interruptions.of_all([self._interrupted, due])
        if due.reboot:
            self._target.reboot(self._policy.reboot_timeout)
        if due.restart:
            with self._part():
                self._target.restart(due.restart)
        with self._part():
            for recipe in self._recreation.keep(recipes, called, self.results):
                with self._part():
                    self._recreation.make(recipe)
        self._check.note_start()

    def _roll_back(self, cause: str) -> Outcome:
        touched = [name for name in self._requests if name in self._touched and not self._plans[name].idle]
        try:
            self._target.await_answer(self._policy.reconnect_timeout)
            harmed = bool(self.was_healthy) and not self._check.is_healthy(patiently=True)
        except Unreachable:
            left = f"This run's change of {', '.join(touched)} may be in force." if touched else "It was not changed."
            return Outcome("lost", f"{cause} The host does not answer. {left}", sound=False, stays=bool(touched))
        except HotpathError:
            # A check that cannot run shows no harm, and must not hold the rollback up.
            harmed = False
        try:
            self._recreation.put_back()
        except HotpathError as error:
            cause = f"{cause} {error}"
        if not touched:
            return Outcome("untouched", f"{cause} This run changed nothing there.", sound=False)
        # A protection that has returned is removed again only where it has harmed a service that was healthy.
        ways = {
            name: self._plans[name].way_back
            for name in reversed(touched)
            if name not in self._reverted and (harmed or not self._plans[name].protects)
        }
        try:
            self._take(ways)
        except HotpathError as error:
            return Outcome("failed", f"{cause} Undoing this run's changes failed too: {error}", sound=False, stays=True)
        self.undone = [name for name in touched if ways.get(name) or name in self._reverted]
        return self._after_rollback(cause, touched)

    def _take(self, ways: Mapping[str, list[Parameters]]) -> None:
        # What a failed restart left down, or a failed recreation left missing, shows as pending nowhere.
        made = {name: self._containers.get(name, options) for name, options in self._interrupted.recreate.items()}
        repeat = self._recreation.for_repair(Interruptions(False, self._interrupted.restart, made))
        self._failures = []
        for index in range(max(map(len, ways.values()), default=0)):
            self.arrived = False
            turn = {name: going_back(self._requests[name], way[index]) for name, way in ways.items() if way[index:]}
            self._converge(turn, Interruptions() if index else repeat)
            with self._part():
                self._recreation.release()
            if self._failures:
                raise VerificationError(" ".join(self._failures))

    def _after_rollback(self, cause: str, touched: list[str]) -> Outcome:
        weakened = [name for name in self.undone if self._plans[name].protects]
        loss = f" So the protection of {', '.join(weakened)} is still off." if weakened else ""
        if staying := [name for name in touched if name not in self.undone]:
            kept = (
                f"{cause} What this run did for {', '.join(staying)} stays, since a rollback could remove a protection."
            )
            return Outcome("failed", f"{kept}{loss} inspect shows what is in force.", sound=False)
        told = f"{cause} This run's changes ({', '.join(touched)}) were undone.{loss}"
        try:
            self._check.require_well()
        except HotpathError as error:
            return Outcome("undone", f"{told} After that: {error}", sound=False)
        return Outcome("undone", told)


def _must_keep_ports(name: str, parameters: Parameters) -> bool:
    """An undo is meant to close the ports that the change had opened."""
    switch = SWITCHES[name]
    is_meant = parameters["state"] in switch.undoing or CLOSED_PORTS in names_of(parameters.get("accept"))
    return switch.changes_network and not is_meant


def _settles(due: Interruptions, pending: Interruptions) -> bool:
    return bool((due.reboot and pending) or (due.restart and pending.restart) or (due.recreate and pending.recreate))


def _require_effect(done: Interruptions, pending: Interruptions) -> None:
    if done.reboot and pending.reboot:
        raise VerificationError(
            "The host rebooted, but not into the state that was set. Compare /proc/cmdline with the boot menu: "
            "another entry or another loader may be in use."
        )
    if stuck := [service for service in pending.restart if done.reboot or service in done.restart]:
        raise VerificationError(
            f"{', '.join(stuck)} was restarted, yet processes from before the change remain. Check its KillMode."
        )
    if stuck := [container for container in pending.recreate if container in done.recreate]:
        raise VerificationError(
            f"Your tasks that recreate containers ran, yet {', '.join(stuck)} is not as asked. They must remove the "
            "container and recreate it: with all that hotpath_container says, and otherwise with the networks and "
            "ports that it had."
        )
