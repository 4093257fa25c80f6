"""What each feature wants of the settings, and what it costs. Pure."""

from __future__ import annotations

import re
from typing import Callable

from ..._core.errors import listed
from ..._system.network import cpu_parser, sysctl_parser
from ..._system.network.devices import SYNTHETIC, VIRTUAL, Device
from ..._system.network.packet_sockets import Holder
from . import placement
from .options import SYSCTL_OF
from .settings import IRQBALANCE, Setting
from .wish import Scope, Wish

STOPPED_LISTENERS = "stopped_listeners"
_KEEPS_ADDRESSES = re.compile(r".*dhc.*|NetworkManager|systemd-network.*|wicked.*|connman.*|pump|pppd|keepalived")
# DQL_MAX_LIMIT in the kernel.
_MOST_BYTES = "1879048192"
_COSTS = {
    "locality": "Each CPU handles the interrupts of its own queue, even while it is busy and another is idle",
    "coalescing": "A packet may wait for its interrupt, which adds latency under a light load",
    "busy_poll": "Every program that waits in epoll may spin instead of sleeping, which costs CPU time and power",
    "no_qdisc": "Flows no longer share the link fairly, and packets are dropped when the device's ring is full",
    "no_gro": "Large uploads and other bulk transfers cost more CPU time, and may be slower",
    "reno": "Bulk transfers are slower over long or lossy paths",
}


def wishes(scope: Scope) -> list[Wish]:
    found = [Wish(name, gives_up=f"{_COSTS.get(name)} ({name}).") for name in scope.options.features]
    for wish in found:
        _FEATURES[wish.name](scope, wish)
    return found


def _locality(scope: Scope, wish: Wish) -> None:
    if len(scope.observed.cpus) < 2:
        wish.left_out[wish.name] = "the host has only one CPU"
        return
    pinned = [device.name for device in scope.devices if _localise(scope, wish, device)]
    # Also where it is not installed, so that the boot script is ready once it is.
    if pinned and not scope.want(wish, IRQBALANCE, {"spares": " ".join(pinned)}):
        for interrupts in (Setting("interrupts", device) for device in pinned):
            del wish.values[interrupts]
            wish.leave_out(interrupts.title, "irqbalance would move them again")
    if IRQBALANCE not in wish.values:
        wish.gives_up = f"Packets are spread over the CPUs anew, but no interrupt is tied to a CPU ({wish.name})."


def _localise(scope: Scope, wish: Wish, device: Device) -> bool:
    """Whether its interrupts are pinned."""
    if device.driver == SYNTHETIC:
        # ethtool -L takes it off the bus and builds it anew, and may leave the host without a network if that fails.
        wish.leave_out(f"the synthetic card {device.name}", "only a virtual function below it has interrupts to pin")
        return False
    cpus, now = scope.observed.cpus, scope.observed.readings
    queues, interrupts, xps, rps = (Setting(kind, device.name) for kind in ("queues", "interrupts", "xps", "rps"))
    counts = {name: str(min(int(most), len(cpus))) for name, most in now[queues].about.items()}
    counts = counts if scope.want(wish, queues, counts) else {}
    tx, rx = (
        placement.hands(cpus, int(counts.get("combined") or counts.get(direction) or len(now[steering].value) or 1))
        for direction, steering in (("tx", xps), ("rx", rps))
    )
    if device.driver == "mana":
        wish.leave_out(xps.title, "the driver ignores it, and chooses the queue by itself")
    elif tx[1:]:
        scope.want(wish, xps, {f"tx-{n}": cpu_parser.as_list(hand.sending) for n, hand in enumerate(tx)})
    scope.want(wish, rps, {f"rx-{n}": cpu_parser.as_list(hand.receiving) for n, hand in enumerate(rx)})
    stems = sorted({name.rstrip("0123456789") for name in now[interrupts].value})
    pins = {}
    for stem in stems:
        hands = tx if stem in ("tx-", "output.") else rx
        count = len(hands) if counts else len(now[interrupts].value) // len(stems)
        pins.update({f"{stem}{n}": str(hands[n % len(hands)].interrupt) for n in range(count)})
    scope.want(wish, interrupts, pins)
    return interrupts in wish.values


def _coalescing(scope: Scope, wish: Wish) -> None:
    usecs = scope.options.coalescing_usecs
    value = {"adaptive-rx": "off", "rx-usecs": str(usecs)} if usecs else {"adaptive-rx": "on"}
    needed, other = ("rx-usecs", "coalescing_usecs=0") if usecs else ("adaptive-rx", "a fixed coalescing_usecs")
    for setting in (Setting("coalescing", device.name) for device in scope.devices):
        reading = scope.observed.readings[setting]
        if reading.obstacle or needed not in reading.value:
            wish.leave_out(setting.title, reading.obstacle or f"the driver has no {needed}. Try {other}")
        else:
            scope.want(wish, setting, {name: one for name, one in value.items() if name in reading.value})


def _sysctl(scope: Scope, wish: Wish) -> None:
    values = {"busy_poll": str(scope.options.busy_poll_usecs), "reno": "reno"}
    name = SYSCTL_OF[wish.name]
    if any(sysctl_parser.covers(key, name) for key in scope.options.sysctls):
        wish.leave_out(name, "your own sysctls decide it")
    else:
        scope.want(wish, Setting("sysctl", name), {"value": values[wish.name]})


def _no_qdisc(scope: Scope, wish: Wish) -> None:
    """A queue at its byte limit counts as full. With no discipline to wait in, a burst would then be dropped."""
    for device in scope.devices:
        qdisc, limits = (Setting(kind, device.name) for kind in ("qdisc", "byte_limits"))
        limited = scope.observed.readings[limits].value if device.driver != VIRTUAL else {}
        if not scope.want(wish, qdisc, {"kind": "noqueue"}) or not limited:
            continue
        queues = range(max(scope.observed.most_queues(device.name), len(limited)))
        if not scope.want(wish, limits, {f"tx-{n}": _MOST_BYTES for n in queues}):
            wish.values.pop(qdisc, None)
            wish.leave_out(qdisc.title, "bursts would be dropped at those limits")


def _no_gro(scope: Scope, wish: Wish) -> None:
    for device in scope.devices:
        scope.want(wish, Setting("gro", device.name), {"gro": "off"})


def _no_packet_sockets(scope: Scope, wish: Wish) -> None:
    holders = scope.observed.holders_on(scope.devices)
    for holder in holders:
        if reason := _why_it_stays(scope, holder):
            wish.leave_out(f"the socket of {holder.name}", reason)
    stopped = [setting.target for setting in scope.ours if setting.kind == "service"]
    services = sorted({*stopped, *(one.service for one in holders if one.service and not wish.left_out)})
    for service in services:
        scope.want(wish, Setting("service", service), {"state": "stopped"})
    wish.gives_up = f"{listed(services)} no longer runs, and so sees no traffic ({wish.name})."


def _why_it_stays(scope: Scope, holder: Holder) -> str:
    if holder.has_dhcp_port or _KEEPS_ADDRESSES.fullmatch(holder.program):
        return (
            "it keeps the host's address, which would lapse without it. Give the host a static address, or let "
            "systemd-networkd get the lease"
        )
    # It may be a DHCP client that we do not know, and on another device too.
    if scope.observed.leased:
        return f"{listed(scope.observed.leased)} has a leased address, and nothing proves that it would stay"
    if not holder.service:
        return "it is no systemd service of its own, so it could not be started again. End it yourself"
    if holder.dependents:
        return f"{listed(holder.dependents)} would stop with it"
    if not scope.may_stop_listeners and Setting("service", holder.service) not in scope.ours:
        return (
            f"it would have to stop. To allow that, add {STOPPED_LISTENERS} to accept (hotpath_accept in the playbooks)"
        )
    return ""


_FEATURES: dict[str, Callable[[Scope, Wish], None]] = {
    "locality": _locality,
    "coalescing": _coalescing,
    "busy_poll": _sysctl,
    "no_qdisc": _no_qdisc,
    "no_gro": _no_gro,
    "reno": _sysctl,
    "no_packet_sockets": _no_packet_sockets,
}
