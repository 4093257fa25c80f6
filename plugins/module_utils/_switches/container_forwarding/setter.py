"""Switches the bridges' filter under the timer."""

from __future__ import annotations

from ..._core.errors import HostError
from ..._core.performer import Performer
from ..._core.plan import Operation
from ..._system.netfilter import conntrack
from .bridges import SYSCTLS, SetFilter


class Setter(Performer):
    def perform(self, operation: Operation) -> None:
        if isinstance(operation, SetFilter):
            self._set(operation, operation.after)
        else:
            super().perform(operation)

    def undo(self, operation: Operation) -> list[str]:
        if not isinstance(operation, SetFilter):
            return super().undo(operation)
        try:
            self._set(operation, operation.before)
        except HostError as error:
            return [str(error)]
        return []

    def _set(self, operation: SetFilter, value: str) -> None:
        self._host.set_value(SYSCTLS[operation.family], value)
        # An entry that misses packets falls behind, and when the filter returns, all that follow count as invalid.
        # A connection without one is picked up.
        if value == "0":
            conntrack.forget_between(operation.family, operation.addresses)
