"""After the reboot: did the kernel do what was asked, and nothing else?"""

from __future__ import annotations

from typing import Any

from ..._core.record import Record
from . import parameters, selection
from .observe import Observed
from .selection import Selection


def snapshot(observed: Observed) -> dict[str, Any]:
    return {
        "release": observed.machine.kernel,
        "active": [name for name, status in observed.statuses.items() if status.active],
    }


def still_on(observed: Observed, chosen: Selection) -> list[str]:
    return [
        f"The kernel booted with the new parameters, yet {one.name} says '{observed.statuses[one.name].status}'. Move "
        "it to keep, with any that can only be switched off together with it, or roll back with state=original."
        for one in chosen.off
        if observed.statuses[one.name].active and not observed.statuses[one.name].status.startswith(one.says_when_off)
    ]


def kept_in_vain(observed: Observed, chosen: Selection) -> list[str]:
    """Many stock guests lack a mitigation for want of microcode, so this is no failure."""
    return [
        f"{one.name} is kept, but the kernel does not mitigate it: '{observed.statuses[one.name].status}'."
        for one in chosen.kept
        if observed.statuses[one.name].exposure == "vulnerable" and not observed.statuses[one.name].active
    ]


def lost(observed: Observed, record: Record, chosen: Selection | None) -> list[str]:
    """Mitigations that ran before our change and no longer do, though nobody asked for that."""
    found = record.things("kernel")
    # Another kernel may choose otherwise by itself.
    if found.get("release") != observed.machine.kernel:
        return []
    this_host = selection.of_host(observed.statuses, observed.machine)
    kept = [one.name for one in chosen.kept] if chosen else []
    way_out = " If that is meant, state=original accepts it." if record.state == "enabled" else ""
    return [
        f"{name} was mitigated before and should be now, yet it says '{status.status}'. "
        "Compare /proc/cmdline with that of an earlier boot, and check that the microcode still loads "
        f"('journalctl -k -g microcode').{way_out}"
        for name, status in observed.statuses.items()
        if name in found["active"]
        and status.exposure == "vulnerable"
        and not status.active
        and (name in kept or not parameters.switches_off(name, observed.boot.running, this_host))
    ]
