"""The controller's part in a trial, for a host that has none. Only for the way back, which needs no new connection."""

from __future__ import annotations

import math
from typing import Callable

from .._core import lock
from .._core.errors import HostError
from .._core.host import Host
from .._core.lifecycle import Lifecycle
from .._core.plan import Request
from . import arming, trial
from .keeping import keep
from .messages import Notes
from .progress import Phase
from .trial import GO, OBJECTION

_SECONDS = 300


def revert_trials(host: Host, switch: str) -> None:
    """Ends any flips, and any change that nobody will confirm now."""
    for one in trial.all_trials(host, switch):
        with lock.exclusive(patience=math.inf):
            if one.is_live:
                one.object("The tuning's lease has ended.")
                one.write(GO)
            else:
                one.close()
    _await(lambda: not trial.live_trial(host, switch))
    trial.take_ended(host, switch)


def converge(lifecycle: Lifecycle, request: Request) -> None:
    with lock.exclusive(patience=math.inf):
        proposal = lifecycle.propose(request)
        if not proposal.plan.live:
            lifecycle.attempt(proposal)
            return
        one = arming.arm(lifecycle, proposal, _SECONDS, Notes())
        one.write(GO)
    _await(lambda: not (now := one.progress) or now.phase is Phase.CHANGED or now.phase.has_outcome)
    with lock.exclusive(patience=math.inf):
        if not (progress := one.progress) or progress.phase is not Phase.CHANGED:
            raise HostError(f"{progress.cause} {progress.fault}".strip() if progress else "Its timer is gone.")
        if not (rest := keep(lifecycle, one, "not_ssh")):
            one.write(GO)
            raise HostError(one.read(OBJECTION))
        lifecycle.attempt(rest)


def _await(is_over: Callable[[], bool]) -> None:
    if not arming.wait_until(is_over, _SECONDS):
        raise HostError("Its revert timer has not finished.")
