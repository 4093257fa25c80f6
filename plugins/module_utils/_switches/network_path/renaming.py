"""A card may get another name: on a clone of a disk, or on Azure whenever its machine starts on another server.

The journal and the boot script keep the first one.
"""

from __future__ import annotations

from typing import Mapping, Sequence

from ..._core.plan import Findings
from ..._system.network.devices import SYNTHETIC, Device
from .settings import DEVICE_KINDS

# The kind of finding: by name, the seat of each device whose name may change.
SEATS = "seats"


def seats_of(devices: Sequence[Device], interfaces: Sequence[str] = ()) -> dict[str, list[str]]:
    """Each one's driver, its place among those with that driver, and the interface above it, if one was named.

    `card_for` in shell.py counts the same way.
    """
    seats, synthetic = {}, {one.name for one in devices if one.driver == SYNTHETIC}
    for upper in [[name] for name in interfaces] or [[]]:
        # Below a named interface, only a virtual function changes its name. A bond's cards may just be late.
        below = [one for one in devices if not upper or (upper[0] in one.path and synthetic & {*one.path} - {one.name})]
        for one in below:
            peers = list(dict.fromkeys(other.name for other in below if other.driver == one.driver))
            seats[one.name] = [one.driver, str(peers.index(one.name) + 1), *upper]
    return seats


def new_names(seats: Mapping[str, list[str]], named: Sequence[Device], default: Sequence[Device]) -> dict[str, str]:
    """`named` are the devices at or below the journal's names now. It is a permutation, so no two names ever merge."""
    stayed = {
        one.name for one in named if (seat := seats.get(one.name, [""]))[0] == one.driver and {*seat[2:]} <= {*one.path}
    }
    names: dict[str, str] = {}
    for old in (name for name in seats if name not in stayed):
        upper = seats[old][2:]
        now = seats_of(named if upper else default, upper)
        for new in [new for new in now if now[new] == seats[old] and new not in (*stayed, *names.values())]:
            names[old] = new
    return {**names, **dict(zip(sorted({*names.values()} - {*names}), sorted({*names} - {*names.values()})))}


def renamed(found: Findings, names: Mapping[str, str]) -> Findings:
    def key_in(kind: str, key: str) -> str:
        if kind == SEATS:
            return names.get(key, key)
        first, *rest = key.split(" ", 2)
        return " ".join([first, names.get(rest[0], rest[0]), *rest[1:]]) if first in DEVICE_KINDS else key

    return {kind: {key_in(kind, key): value for key, value in things.items()} for kind, things in found.items()}
