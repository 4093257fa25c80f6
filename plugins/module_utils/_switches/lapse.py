"""What a host does by itself when a tuning's lease lapses. It imports nothing of Ansible's.

Each switch goes back by its usual lifecycle. Nothing is restarted or rebooted: that stays pending, and shows as drift.
"""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from typing import Any, Callable

from .._core import lease, lock, tenancy
from .._core.errors import HostError, HotpathError, Refusal
from .._core.host import Host
from .._core.lifecycle import Lifecycle
from .._core.plan import Request
from .._core.switch import Switch
from .._system.containers.recreation import calls
from .._system.containers.register import left_recreating
from .._timer import arming, trial
from .._timer.keeping import keep
from .._timer.messages import Notes
from .._timer.progress import Phase
from .._timer.standalone import Programs
from .._timer.trial import GO, OBJECTION
from . import order
from .register import SWITCHES

_TRIAL_SECONDS = 300


def main() -> int:
    """Without the word end, it only shows that it can start."""
    return end(Host(Programs())) if sys.argv[1:] == ["end"] else 0


def end(host: Host) -> int:
    with lock.exclusive(lease.ENDING, math.inf):
        # A call of the tuning's that is under way ends first.
        with lock.exclusive(patience=math.inf):
            # A tuning has been resumed meanwhile.
            if not host.exists(lease.LAPSED) and lease.load(host):
                return 0
            lapsed = lease.load(host)
        owed = [name for name in reversed(SWITCHES) if lapsed and name not in lapsed.spared]
        faults = _put_back(host, owed, lapsed.tuning) if lapsed else {}
        with lock.exclusive(patience=math.inf):
            if lapsed and faults:
                lease.save(host, replace(lapsed, spared=sorted(SWITCHES.keys() - faults.keys()), faults=faults))
            else:
                tenancy.remove(host)
    for name, fault in faults.items():
        sys.stdout.write(f"{name} could not be put back. {fault} hotpath.linux.restore is no longer refused.\n")
    return int(bool(faults))


def _put_back(host: Host, names: list[str], tuning: str) -> dict[str, str]:
    """By switch, why it failed. One holds up no other."""
    faults = {}
    for name in order.in_order({name: {"state": "original"} for name in names}):
        try:
            _undo(host, SWITCHES[name], tuning)
        except Exception as error:
            faults[name] = str(error) if isinstance(error, HotpathError) else f"{error!r}."
    return faults


def _undo(host: Host, switch: Switch[Any], tuning: str) -> None:
    if switch.timer:
        revert_trials(host, switch.name)
    lifecycle = Lifecycle(switch, host)
    earlier = lifecycle.journal.load().request
    # To take back the owner's `enabled` would remove a protection.
    if earlier is None or (switch.undoes(earlier) and earlier.tuning != tuning):
        return
    if switch.recreates and left_recreating(host):
        # A plan must not take a container that the tuning left half made for the owner's.
        with lock.exclusive(patience=math.inf):
            if faults := calls.finish(host, "recover", {})["faults"]:
                raise Refusal(" ".join(faults.values()))
    converge(lifecycle, Request("original", {"accept": switch.unspent(earlier.names("accept"))}, tuning))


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
    """With the controller's part in a trial. Only for the way back, which needs no new connection."""
    with lock.exclusive(patience=math.inf):
        proposal = lifecycle.propose(request)
        if not proposal.plan.live:
            lifecycle.attempt(proposal)
            return
        one = arming.arm(lifecycle, proposal, _TRIAL_SECONDS, Notes())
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
    if not arming.wait_until(is_over, _TRIAL_SECONDS):
        raise HostError("Its revert timer has not finished.")
