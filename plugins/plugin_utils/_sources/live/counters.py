"""The source that sends nothing: it reads the counters of the traffic that the hosts have."""

from __future__ import annotations

from ....module_utils._core.errors import Refusal
from ..._input.declared import Objective
from ..._input.requests import Parameters
from ..traffic import Flips, Timetable
from .check import Check
from .periods import Periods
from .preparing import Preparing
from .settings import CounterSettings


class LiveCounters(CounterSettings):
    def require_showing(self, objective: Objective) -> None:
        if objective != "cpu":
            raise Refusal(
                f"hotpath_objective is {objective}. Under live traffic, your users set the throughput, and latency is "
                "only a guard. Set it to cpu, or unset it."
            )

    def can_slice(self) -> bool:
        return False

    def check(self) -> Check:
        return Check(self)

    def preparing(self, switch: str | None, request: Parameters, wait: int, ending: Flips | None = None) -> Preparing:
        return Preparing(self, switch, request, wait, ending)

    def periods(self, timetable: Timetable) -> Periods:
        return Periods(timetable, self.prometheus)
