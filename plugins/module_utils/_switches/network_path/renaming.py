"""On a clone of a disk, the network card may have another name. The journal and the boot script keep the first one."""

from __future__ import annotations

from typing import Mapping, Sequence

from ..._core.plan import Findings
from ..._system.network.devices import Device
from .settings import DEVICE_KINDS

# The kind of finding: by name, the seat of each device that was tuned because it had the default route.
SEATS = "seats"


def seats_of(devices: Sequence[Device]) -> dict[str, list[str]]:
    """Each one's driver, and its place among those with that driver. `card_for` in shell.py counts the same way."""
    drivers = [device.driver for device in devices]
    return {one.name: [one.driver, str(drivers[: index + 1].count(one.driver))] for index, one in enumerate(devices)}


def new_names(seats: Mapping[str, list[str]], named: Sequence[Device], default: Sequence[Device]) -> dict[str, str]:
    """`named` are the devices that have the journal's names now. It is a permutation, so no two names ever merge."""
    stayed = {one.name for one in named if seats.get(one.name, [""])[0] == one.driver}
    names = {
        old: new
        for new, seat in seats_of(default).items()
        for old in [name for name in seats if seats[name] == seat and name not in stayed][:1]
        if new not in stayed
    }
    return {**names, **dict(zip(sorted({*names.values()} - {*names}), sorted({*names} - {*names.values()})))}


def renamed(found: Findings, names: Mapping[str, str]) -> Findings:
    def key_in(kind: str, key: str) -> str:
        if kind == SEATS:
            return names.get(key, key)
        first, *rest = key.split(" ", 2)
        return " ".join([first, names.get(rest[0], rest[0]), *rest[1:]]) if first in DEVICE_KINDS else key

    return {kind: {key_in(kind, key): value for key, value in things.items()} for kind, things in found.items()}
