"""What a host does by itself when a tuning's lease lapses. It imports nothing of Ansible's.

Each switch goes back by its usual lifecycle. Nothing is restarted or rebooted: that stays pending, and shows as drift.
"""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from typing import Any

from .._core import lease, lock
from .._core.errors import HotpathError, Refusal
from .._core.host import Host
from .._core.lifecycle import Lifecycle
from .._core.plan import Request
from .._core.switch import Switch
from .._system.containers.recreation import calls
from .._system.containers.register import left_recreating
from .._timer import unattended
from .._timer.standalone import Programs
from . import order
from .register import SWITCHES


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
                lease.remove(host)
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
        unattended.revert_trials(host, switch.name)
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
    unattended.converge(lifecycle, Request("original", {"accept": switch.unspent(earlier.names("accept"))}, tuning))
