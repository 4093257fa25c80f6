"""Whether the service has survived a change."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._core.errors import VerificationError, listed
from . import outside
from .liveness import ON_DEMAND
from .policy import Policy
from .target import Target

# How long a service must stay up after its restart.
STAYING_SECONDS = 3


class ServiceCheck:
    def __init__(self, target: Target, policy: Policy) -> None:
        self._target, self._policy = target, policy
        self._watched: tuple[list[str], list[str]] = ([], [])
        self._ran_before: set[str] = set()
        self._started: dict[str, str] = {}
        self._started_at = 0.0
        self._ports: list[outside.Port] = []

    def watch(self, services: Sequence[str], containers: Sequence[str]) -> None:
        """Before an interruption. What runs now must run afterwards."""
        self._watched = sorted({*self._watched[0], *services}), sorted({*self._watched[1], *containers})
        if any(self._watched):
            self._ran_before |= set(self._target.running(*self._watched))

    def watch_ports(self) -> None:
        """Before a change of the network takes effect. What answers from outside now must answer afterwards."""
        self._ports = sorted({*self._ports, *self._target.answering_ports()})

    def note_start(self) -> None:
        if self._ran_before:
            self._started, self._started_at = self._target.running(*self._watched), self._target.now()

    def is_healthy(self, patiently: bool) -> bool:
        """False without a health URL."""
        retries = self._policy.health_retries if patiently else 0
        return bool(self._policy.health_url) and self._target.health_fault(self._policy, retries) is None

    def require_well(self, load_follows: bool = False) -> None:
        """A load would show a service that dies late, so nothing waits for that."""
        if self._policy.health_url and (fault := self._target.health_fault(self._policy, self._policy.health_retries)):
            raise VerificationError(f"The health check failed: {fault}.")
        if self._ran_before and (dead := self._dead(0 if load_follows else STAYING_SECONDS)):
            raise VerificationError(
                f"{listed(dead)} ran before the change, and did not stay up after it. See its log on the host."
            )
        if self._ports and (fault := self._target.port_fault(self._ports, self._policy.health_retries)):
            raise VerificationError(f"The check from the controller failed: {outside.with_way_out(fault)}.")

    def _dead(self, seconds: float) -> list[str]:
        self._target.sleep_until(self._started_at + seconds)
        now = self._target.running(*self._watched)
        # One that has started again by itself may be in a crash loop. It gets one more chance to stay up.
        if any(self._started.get(name) != start for name, start in now.items()):
            self._target.sleep_until(self._target.now() + STAYING_SECONDS)
            earlier, later = now, self._target.running(*self._watched)
            now = {
                name: start
                for name, start in later.items()
                if ON_DEMAND in (start, earlier.get(name)) or earlier.get(name) == start
            }
        return sorted(self._ran_before - set(now))
