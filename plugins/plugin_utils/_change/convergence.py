"""Calls the switches, brings their changes into effect, and calls them again to verify."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._core.errors import HotpathError, Refusal, Reverted, Unreachable, VerificationError
from ...module_utils._core.plan import Pending
from ...module_utils._switches import order
from ...module_utils._switches.register import SWITCHES
from ...module_utils._system.containers.recipe import Recipe, recipe_of
from ...module_utils._system.containers.register import guarding
from .._ansible.replay import UserTasks
from .._codec import decode, plain
from .._input.requests import Parameters
from .._input.variables import names_of
from .model import Result, SwitchPlan
from .outside import CLOSED_PORTS
from .policy import Interruptions, Policy
from .recreation import Recreation
from .service_check import ServiceCheck
from .target import Target


class Convergence:
    def __init__(self, target: Target, policy: Policy, plans: Mapping[str, SwitchPlan]) -> None:
        self.target, self.policy, self.plans = target, policy, plans
        self.check, self.recreation = ServiceCheck(target, policy), Recreation(target, policy)
        # Each switch's latest return values; until it is called, those of its plan.
        self.returned = {name: plan.returned for name, plan in plans.items() if plan.returned}
        # The same, read, of those that have not failed.
        self.results = {name: decode(Result, one) for name, one in self.returned.items()}
        self.interrupted = Interruptions()
        # The switches that may have changed something, and those among them that the host has reverted.
        self.touched: set[str] = set()
        self.reverted: set[str] = set()
        # Those that were not called, since what they build on is still pending.
        self.waiting: list[str] = []
        # On the way back, one part that fails holds up no other. Its cause is then kept here.
        self.failures: list[str] | None = [] if all(plan.protects for plan in plans.values()) else None

    @property
    def pending(self) -> Interruptions:
        return Interruptions.of_all(result.needs for result in self.results.values())

    @contextlib.contextmanager
    def part(self, name: str = "") -> Iterator[None]:
        try:
            yield
        except HotpathError as error:
            if self.failures is None or isinstance(error, Unreachable):
                raise
            self.failures.append(f"{name}: {error}" if name else str(error))

    def converge(self, requests: Mapping[str, Parameters], repeat: Interruptions) -> None:
        """All switches share one round of interruptions, unless one has to wait for another's."""
        called: dict[str, Parameters] = {}
        for name in order.in_order(requests):
            awaited = [] if self.plans[name].idle else order.awaited(name, requests)
            if self._is_pending(awaited):
                repeat = repeat.without(self._settle(called, Interruptions()))
            elif awaited and self.failures is not None and repeat.restart:
                # What a killed restart has left down is pending nowhere, and this undo may need it.
                repeat = repeat.without(self._settle(called, Interruptions(restart=repeat.restart)))
            # What is still pending was not allowed, and the outcome says so.
            if self._is_pending(awaited):
                self.waiting.append(name)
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
        due = self._without_harmful(needed.allowed_by(self.policy), called)
        # A new container must also be as the switches want it that this run leaves alone.
        others = [name for name, switch in SWITCHES.items() if switch.recreates and name not in called]
        bystanders: dict[str, Result] = {}
        recipes: list[Recipe] = []
        with self.part():
            bystanders = self.target.journalled(others) if due.recreate and others else {}
            recipes = [recipe_of(*one, [*results.values(), *bystanders.values()]) for one in due.recreate.items()]
        if not (due := replace(due, recreate={recipe.name: due.recreate[recipe.name] for recipe in recipes})):
            return due
        # This run now brings into effect what an earlier one may have left pending.
        settled = [name for name, result in results.items() if _settles(due, result.needs)]
        self.touched.update(settled)
        if not due.reboot and any(_must_keep_ports(name, called[name]) for name in settled):
            self.check.watch_ports()
        self._interrupt(due, needed, recipes, called)
        # What sees whether a new container serves comes first, while the old one can still return.
        for name in sorted(called, key=lambda name: not results[name].host_network):
            self._call(name, called[name])
            with self.part():
                self.recreation.judge(name, results[name], self.results.get(name))
        with self.part():
            bystanders = self.target.journalled(list(bystanders)) if bystanders else {}
            left = [Interruptions(recreate=result.needs.recreate) for result in bystanders.values()]
            left += [result.needs for name, result in self.results.items() if name in called]
            _require_effect(self.recreation.without_failed(due), Interruptions.of_all(left))
        return due

    def _without_harmful(self, due: Interruptions, called: Mapping[str, Parameters]) -> Interruptions:
        """Every restart passes here, also that of a rollback or a sample, which no plan has foreseen."""
        accepted = [risk for parameters in called.values() for risk in names_of(parameters.get("accept"))]
        is_guarded = guarding(due.restart) or (due.restart and any(one.has_units for one in self.results.values()))
        objections = self.target.objections_to(due.restart, accepted) if is_guarded else {}
        for service, objection in objections.items():
            if service in self.pending.restart and objection not in (self.failures or []):
                with self.part():
                    raise Refusal(objection)
        return due.without(Interruptions(restart=tuple(objections)))

    def _call(self, name: str, parameters: Parameters) -> None:
        with self.part(name):
            try:
                self.returned[name] = self._perform(name, parameters)
            except HotpathError as error:
                self.returned[name] = {"failed": True, "msg": str(error)}
                self.results.pop(name, None)
                # The host reverts this call only, and not an earlier one.
                if isinstance(error, Reverted) and name not in self.touched:
                    self.reverted.add(name)
                # A refusal wrote nothing. It may come from another run's lock, whose change is not ours to undo.
                if not isinstance(error, Refusal):
                    self.touched.add(name)
                raise
            self.results[name] = decode(Result, self.returned[name])
            if self.results[name].changed:
                self.touched.add(name)

    def _perform(self, name: str, parameters: Parameters) -> dict[str, Any]:
        """A step of the user's own is a file of tasks. Nothing shows what they did, so they count as a change."""
        plan = self.plans[name]
        if plan.idle and not plan.journalled and parameters.get("state") == "original":
            # restore asks this of every switch. No restart can give one that was never switched anything to undo.
            self.target.show({**plan.returned, "warnings": plan.cautions})
            return plan.returned
        if "tasks" not in parameters:
            return self.target.switch(name, parameters)
        self.check.watch(self.policy.services, [])
        self.target.run_tasks(UserTasks(parameters["tasks"]))
        self.check.note_start()
        return dict(plain(Result(changed=True, changes=[], gives_up=[], departures=[], pending=Pending())))

    def _interrupt(
        self, due: Interruptions, needed: Interruptions, recipes: list[Recipe], called: Mapping[str, Parameters]
    ) -> None:
        with self.part():
            self.recreation.release()
        self.check.watch([*needed.restart, *self.policy.services] if due.reboot else due.restart, list(due.recreate))
        self.interrupted = Interruptions.of_all([self.interrupted, due])
        if due.reboot:
            self.target.reboot(self.policy.reboot_timeout)
        if due.restart:
            with self.part():
                self.target.restart(due.restart)
        with self.part():
            for batch in self.recreation.keep(recipes, called, self.results):
                with self.part():
                    self.recreation.make(batch)
        self.check.note_start()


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
