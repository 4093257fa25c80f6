"""The fact hotpath_network_path."""

from __future__ import annotations

from typing import Any

from ..._core.errors import Refusal, listed
from ..._system.network.devices import SYNTHETIC, VIRTUAL, Device
from . import placement
from .observe import SCRIPT, Observed
from .options import SYSCTL_OF
from .settings import DEVICE_KINDS, IRQBALANCE, Setting


def describe(observed: Observed) -> dict[str, Any]:
    devices, now = devices_of(observed), observed.readings
    irqbalance = now[IRQBALANCE]
    return {
        "summary": listed([_brief(observed, device) for device in devices], "; ", 2) or "no default route",
        "costs_time": bool(promising(observed)) if devices else None,
        "devices": {
            device.name: {
                "driver": device.driver,
                "most_queues": observed.most_queues(device.name),
                **{kind: now[Setting(kind, device.name)].value or None for kind in DEVICE_KINDS},
            }
            for device in devices
        },
        "sysctls": {one.target: now[one].value.get("value") for one in now if one.kind == "sysctl"},
        "irqbalance": {"runs": "runs" in irqbalance.about, "spares": irqbalance.value.get("spares", "").split()},
        "packet_sockets": sorted({holder.name for holder in observed.holders_on(devices)}),
        "unconfirmed": observed.unconfirmed,
    }


def devices_of(observed: Observed) -> list[Device]:
    return list({device.name: device for under in observed.devices.values() for device in under}.values())


def promising(observed: Observed) -> list[str]:
    """The features for which the facts suggest a gain. The others can be set anywhere, which suggests nothing."""
    devices = [device for device in devices_of(observed) if device.driver != VIRTUAL]
    cards = [device.name for device in devices if device.driver != SYNTHETIC]
    is_scattered = len(observed.cpus) > 1 and any(_is_scattered(observed, name) for name in cards)
    has_sockets = bool(devices and observed.holders_on(devices))
    return [name for name, holds in (("locality", is_scattered), ("no_packet_sockets", has_sockets)) if holds]


def in_force(observed: Observed) -> str:
    """To follow "the host has"."""
    congestion = observed.readings[Setting("sysctl", SYSCTL_OF["reno"])].value.get("value", "unknown")
    devices = "".join(f", and {_brief(observed, device)}" for device in devices_of(observed))
    return f"the congestion control {congestion}{devices}"


def require_no_remains(observed: Observed) -> None:
    if observed.is_enabled and observed.files[SCRIPT] is not None:
        raise Refusal(
            f"{SCRIPT} sets this host's network at boot, but the journal that has the earlier values is gone. "
            "Undo it by hand, as the network_path manual page shows."
        )


def _is_scattered(observed: Observed, device: str) -> bool:
    """Whether an interrupt may land on several CPUs, or some core gets no packets to handle."""
    interrupts, rps = (observed.readings[Setting(kind, device)].value for kind in ("interrupts", "rps"))
    used = [cpus for name, cpus in interrupts.items() if int(name[len(name.rstrip("0123456789")) :]) < len(rps)]
    needs_help = bool(rps) and any(hand.receiving for hand in placement.hands(observed.cpus, len(rps)))
    return not all(map(str.isdigit, used)) or (needs_help and not any(rps.values()))


def _brief(observed: Observed, device: Device) -> str:
    count = len(observed.readings[Setting("rps", device.name)].value)
    return f"{device.name} ({device.driver}, {count} queue{'s' * (count != 1)})"
