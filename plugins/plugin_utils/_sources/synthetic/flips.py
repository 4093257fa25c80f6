"""The server's part in fast alternation. A flip may cut any connection, so every call is bounded."""

from __future__ import annotations

import itertools
import json
import shlex
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from ....module_utils._core.errors import HostError, HotpathError
from ....module_utils._timer.messages import Schedule
from ....module_utils._timer.progress import Phase, Progress
from ....module_utils._timer.trial import OBJECTION, SCHEDULE
from ..._ansible.remote import Remote
from ..._ansible.time_limit import answering
from ..._change.timer_watch import watch
from ..._input.requests import Parameters
from .slices import Pace

_CALL_SECONDS = 15
_PATIENCE_SECONDS = 180
_ABORTED = "The load failed."
_LOST = (
    "The host did not say how the alternation went. It should end it by itself; "
    "hotpath.linux.inspect shows whether it has."
)


@dataclass
class Flips:
    switch: str
    # The request of the side with the step. It holds secrets.
    parameters: Parameters = field(repr=False)
    pace: Pace
    seconds: int
    # For the order of the sides.
    seed: str
    # What the module returned when it armed the timer.
    armed: dict[str, Any] | None = None
    flip_seconds: float = 0
    # By the controller's clock.
    schedule: Schedule | None = None
    # For each slice, two lines of the CPU's counters, or None.
    slices: list[list[str] | None] = field(default_factory=list)
    # Why nobody can say that the host is as it began. Empty once it is seen to be, or if it was never touched.
    unsafe: str = ""

    def rehearse(self, remote: Remote) -> None:
        self.armed = remote.require(remote.module(self.switch, {**self.parameters, "alternation": {}}))
        self.unsafe = "The alternation was not seen to end."
        progress = self._await(remote, Phase.READY)
        if progress.phase is not Phase.READY:
            raise HostError("The rehearsal of switching the change on and off failed.")
        self.flip_seconds = progress.flip_seconds

    def start(self, remote: Remote, on_the_server: Schedule) -> None:
        assert self.armed
        path = f"{self.armed['folder']}/{SCHEDULE}"
        with answering(_CALL_SECONDS):
            remote.shell(f"printf %s {shlex.quote(json.dumps(asdict(on_the_server)))} >{path}~ && mv {path}~ {path}")

    def collect(self, remote: Remote, abort: bool) -> str:
        """Returns why the timer ended; nothing where that was the abort."""
        assert self.armed
        try:
            self._await(remote, Phase.ENDED, f"echo '{_ABORTED}' >{self.armed['folder']}/{OBJECTION}; " * abort)
            with answering(_PATIENCE_SECONDS):
                ended = remote.require(
                    remote.module(self.switch, {**self.parameters, "alternation": self.armed["ticket"]})
                )
        except HotpathError as error:
            self.unsafe = str(error)
            raise
        self.slices, self.unsafe = ended["slices"], ""
        return str(ended["cause"]).replace(_ABORTED, "").strip()

    def _await(self, remote: Remote, phase: Phase, first: str = "") -> Progress:
        """Until the timer is in that phase, has ended or is stuck. The last look is over a new connection."""
        assert self.armed
        sightings = watch(remote, first + self.armed["command"], phase, time.monotonic() + _PATIENCE_SECONDS, _LOST)
        looks = itertools.pairwise(seen.progress for seen in sightings)
        return next(two[-1] for two in looks if all(one.phase is phase or one.phase.has_outcome for one in two))
