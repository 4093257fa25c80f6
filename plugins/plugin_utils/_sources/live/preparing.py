"""The calls that make a host ready for the periods of a step, and that end its flips afterwards."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....module_utils._core.errors import HostError, HotpathError
from ....module_utils._timer import trial
from ....module_utils._timer.progress import Phase
from ..._ansible.limits import answering
from ..._ansible.remote import Remote
from ..._change.timer_watch import reach
from ..._input.requests import Parameters
from .. import clock
from ..traffic import FlipCost, Flips
from .settings import CounterSettings

_PATIENCE_SECONDS = 180


@dataclass
class Preparing:
    """With `flips`, it ends those."""

    settings: CounterSettings
    # None where the controller switches the step. The request holds secrets.
    switch: str | None
    request: Parameters = field(repr=False)
    wait: int
    flips: Flips | None = None
    problem: str = "The host was not called."

    @property
    def calls(self) -> Sequence[tuple[str, str]]:
        return [("end flips" if self.flips else "prepare", self.settings.server)]

    def seconds(self, startup_allowed: float) -> float:
        return self.wait

    def make(self, number: int, remote: Remote) -> None:
        time.sleep(self.wait)
        try:
            if self.flips:
                self._end(remote, self.flips)
            else:
                self._call(remote, "_counters", {**self.settings.arguments, "install": True})
                self.flips = self._arm(remote, self.switch) if self.switch else None
            self.problem = ""
        except HotpathError as error:
            self.problem = str(error)

    def outcome(self) -> Flips | None:
        if self.problem:
            raise HostError(self.problem)
        return self.flips

    def _arm(self, remote: Remote, switch: str) -> Flips:
        armed = self._call(remote, switch, {**self.request, "alternation": {"in_service": True}})
        if (rehearsed := reach(remote, armed["command"], Phase.READY)).phase is not Phase.READY:
            raise HostError(f"The rehearsal of switching the change on and off failed. {rehearsed.cause}".strip())
        with answering(_PATIENCE_SECONDS):
            cost = FlipCost(rehearsed.flip_seconds, rehearsed.flip_cpu_seconds, 2 * clock.read(remote.shell).doubt)
        return Flips(cost, armed["ticket"], armed["command"], armed["folder"], trial.ended_of(switch))

    def _end(self, remote: Remote, flips: Flips) -> None:
        objection = shlex.quote(f"{flips.folder}/{trial.OBJECTION}")
        reach(remote, f"echo 'The measurement has ended.' >{objection}; {flips.command}", Phase.ENDED)
        self._call(remote, str(self.switch), {**self.request, "alternation": flips.ticket})

    def _call(self, remote: Remote, module: str, arguments: Parameters) -> Parameters:
        with answering(_PATIENCE_SECONDS):
            return remote.require(remote.module(module, arguments))
