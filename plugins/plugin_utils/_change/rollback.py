"""The way back from a change that has failed. It is the only rollback on the controller."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._core.errors import HotpathError, Unreachable, VerificationError
from .._input.requests import Parameters, going_back
from .convergence import Convergence
from .outcome import Outcome
from .policy import Interruptions


class Rollback:
    def __init__(self, work: Convergence, requests: Mapping[str, Parameters], repeat: Interruptions) -> None:
        """It is made before the change, since the host no longer shows a container that failed tasks have removed."""
        self._work, self._requests = work, requests
        self._containers = dict(repeat.recreate)
        for result in work.results.values():
            self._containers.update(result.containers)
        self.has_switched = False
        self.undone: list[str] = []

    def run(self, cause: str, was_healthy: bool) -> Outcome:
        work = self._work
        touched = [name for name in self._requests if name in work.touched and not work.plans[name].idle]
        try:
            work.target.await_answer(work.policy.reconnect_timeout)
            harmed = was_healthy and not work.check.is_healthy(patiently=True)
        except Unreachable:
            left = f"This run's change of {', '.join(touched)} may be in force." if touched else "It was not changed."
            return Outcome("lost", f"{cause} The host does not answer. {left}", sound=False, stays=bool(touched))
        except HotpathError:
            # A check that cannot run shows no harm, and must not hold the rollback up.
            harmed = False
        try:
            work.recreation.put_back()
        except HotpathError as error:
            cause = f"{cause} {error}"
        if not touched:
            return Outcome("untouched", f"{cause} This run changed nothing there.", sound=False)
        # A protection that has returned is removed again only where it has harmed a service that was healthy.
        ways = {
            name: work.plans[name].way_back
            for name in reversed(touched)
            if name not in work.reverted and (harmed or not work.plans[name].protects)
        }
        try:
            self._take(ways)
        except HotpathError as error:
            return Outcome("failed", f"{cause} Undoing this run's changes failed too: {error}", sound=False, stays=True)
        self.undone = [name for name in touched if ways.get(name) or name in work.reverted]
        return self._outcome(cause, touched)

    def _take(self, ways: Mapping[str, list[Parameters]]) -> None:
        work = self._work
        # What a failed restart left down, or a failed recreation left missing, shows as pending nowhere.
        made = {name: self._containers.get(name, options) for name, options in work.interrupted.recreate.items()}
        repeat = work.recreation.for_repair(Interruptions(False, work.interrupted.restart, made))
        work.failures = []
        for index in range(max(map(len, ways.values()), default=0)):
            self.has_switched = True
            turn = {name: going_back(self._requests[name], way[index]) for name, way in ways.items() if way[index:]}
            work.converge(turn, Interruptions() if index else repeat)
            with work.part():
                work.recreation.release()
            if work.failures:
                raise VerificationError(" ".join(work.failures))

    def _outcome(self, cause: str, touched: list[str]) -> Outcome:
        weakened = [name for name in self.undone if self._work.plans[name].protects]
        loss = f" So the protection of {', '.join(weakened)} is still off." if weakened else ""
        if staying := [name for name in touched if name not in self.undone]:
            kept = (
                f"{cause} What this run did for {', '.join(staying)} stays, since a rollback could remove a protection."
            )
            return Outcome("failed", f"{kept}{loss} inspect shows what is in force.", sound=False)
        told = f"{cause} This run's changes ({', '.join(touched)}) were undone.{loss}"
        try:
            self._work.check.require_well()
        except HotpathError as error:
            return Outcome("undone", f"{told} After that: {error}", sound=False)
        return Outcome("undone", told)
