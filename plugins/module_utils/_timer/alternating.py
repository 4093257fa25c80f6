"""The module's two calls around an alternation. The caller holds the lock."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

from .._core.errors import HostError, Refusal
from .._core.lifecycle import Lifecycle, Proposal
from .._core.plan import Request
from . import trial
from .arming import arm
from .flipper import Flipper
from .follower import Follower
from .messages import Notes
from .progress import Phase


def begin(lifecycle: Lifecycle, request: Request, in_service: bool = False) -> dict[str, Any]:
    """Arms the timer. Only the live part of the change is flipped: no file changes, so a boot ends it too."""
    switch, host = lifecycle.switch, lifecycle.host
    if trial.live_trial(host, switch.name):
        raise Refusal(f"Another change of the {switch.trials.subject} is waiting for confirmation.")
    proposal = lifecycle.propose(request)
    flips = proposal.plan.flips_in_service if in_service else proposal.plan.live
    if not flips or not proposal.plan.can_flip:
        raise Refusal("The step's change cannot be switched on and off in the running kernel alone.")
    flipping = replace(proposal, plan=replace(proposal.plan, operations=flips, on_trial=len(flips)))
    armed = arm(lifecycle, flipping, 0, Notes(switch.trials.in_force(host)), Follower if in_service else Flipper)
    ticket = {"token": armed.token, "digest": _digest(proposal)}
    return {"changed": True, "ticket": ticket, "command": armed.command, "folder": armed.folder}


def end(lifecycle: Lifecycle, request: Request, token: str, digest: str) -> dict[str, Any]:
    """The host is as it began if the same change is planned again."""
    switch, host = lifecycle.switch, lifecycle.host
    progress = trial.Trial(host, switch.name, token).progress
    if progress and progress.phase is not Phase.ENDED:
        raise HostError(
            f"The alternation has not ended. {progress.fault} The host now has {switch.trials.in_force(host)}."
        )
    trial.take_ended(host, switch.name)
    changed = f"Someone changed the {switch.trials.subject} while it was measured."
    # They are told only once, and may name rules that the undo could not keep. The plan is then the same as before.
    if progress and progress.remarks:
        raise HostError(" ".join([changed, *progress.remarks]))
    if _digest(lifecycle.propose(request)) != digest:
        raise HostError(changed)
    if progress is None:
        return {"changed": False, "slices": [], "cause": "The host has rebooted, or another run has taken over."}
    return {"changed": False, "slices": progress.slices, "cause": progress.cause}


def _digest(proposal: Proposal) -> str:
    """Of the swaps that replace something. A flip does not bring back what did nothing, such as an empty table."""
    replacing = sorted(repr(one) for one in proposal.plan.live if getattr(one, "before", None))
    return hashlib.sha256(repr(replacing).encode(errors="replace")).hexdigest()
