"""The controller's part in a trial, for a host that has none. Only for the way back, which needs no new connection."""

from __future__ import annotations

import math
import time
from typing import Any, Callable

from .._core import lock
from .._core.errors import HostError, HotpathError
from .._core.host import Host
from .._core.journal import Journal
from .._core.lifecycle import Lifecycle
from .._core.plan import Request
from .._core.switch import Switch
from . import arming, keeping, trial
from .trial import GO, Trial

_SECONDS = 300


def revert_trials(host: Host, switch: str) -> None:
    """Ends any flips, and any change that nobody will confirm now."""
    for one in trial.all_trials(host, switch):
        with lock.exclusive(patience=math.inf):
            if one.is_live:
                _revert(one, "The tuning's lease has ended.")
            else:
                one.close()
    _await(lambda: not trial.live_trial(host, switch))
    trial.take_ended(host, switch)


def converge(switch: Switch[Any], host: Host, request: Request) -> None:
    lifecycle = Lifecycle(switch, host, Journal(host, switch.name))
    with lock.exclusive(patience=math.inf):
        proposal = lifecycle.propose(request)
        if not keeping.live_operations(proposal):
            lifecycle.attempt(proposal)
            return
        one = arming.arm_for(switch, host, proposal, _SECONDS, {})
        host.write(f"{one.folder}/{GO}", "")
    _await(lambda: not (now := one.progress) or now.phase in ("changed", "ended", "stuck"))
    with lock.exclusive(patience=math.inf):
        if not (progress := one.progress) or progress.phase != "changed":
            raise HostError(f"{progress.cause} {progress.fault}".strip() if progress else "Its timer is gone.")
        try:
            rest = keeping.keep(switch, one)
        except HotpathError as error:
            _revert(one, str(error))
            raise
        lifecycle.attempt(rest)


def _revert(one: Trial, cause: str) -> None:
    one.object(cause)
    one.host.write(f"{one.folder}/{GO}", "")


def _await(is_over: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _SECONDS
    while not is_over():
        if time.monotonic() > deadline:
            raise HostError("Its revert timer has not finished.")
        time.sleep(0.1)
