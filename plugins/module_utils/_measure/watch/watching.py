"""Watches the host's present traffic for some seconds, and changes nothing."""

from __future__ import annotations

import os
import time
from collections import Counter
from dataclasses import dataclass, field, replace

from ..._core import costs, cpu_time
from ..._core.costs import Watch
from ..._core.errors import HotpathError, Refusal
from ..._core.host import Host
from ..._system.systemd import processes
from ..profile import perf, stacks
from . import counted, findings, growth, readings, rules, sampled, services
from .findings import Finding
from .growth import Reading

_BUDGET = perf.Budget(199, 15_000, kernel_only=True)
# Below either, the host is idle: CPUs that were busy, and packets a second.
_LEAST_CPUS, _LEAST_PACKETS = 0.05, 10
_FILTERS_BRIDGES = "/proc/sys/net/bridge/bridge-nf-call-iptables"
_CLOCK = "/sys/devices/system/clocksource/clocksource0/current_clocksource"


@dataclass(frozen=True)
class Seen:
    busy_cpus: float
    packets_per_second: float
    # None for an idle host.
    watch: Watch | None = None
    # Why perf took no samples, if that is so.
    unsampled: str = ""
    findings: list[Finding] = field(default_factory=list)


def watch(host: Host, seconds: int) -> Seen:
    began = os.times()
    before = readings.read(host)
    ends = time.monotonic() + seconds
    after, busy, unsampled = None, None, ""
    try:
        _require_symbols(host)
        with perf.recorded(host, seconds, _BUDGET) as recording:
            ended, after = os.times(), readings.read(host)
            busy = perf.busy_stacks(recording.read(), after.cpu.is_container)
    except HotpathError as error:
        unsampled = str(error)
    if after is None:
        time.sleep(max(ends - time.monotonic(), 0))
        ended, after = os.times(), readings.read(host)
    user, kernel, of_children, kernel_of_children = (now - then for now, then in zip(ended[:4], began))
    ours = cpu_time.Use(user + of_children, kernel + kernel_of_children)
    return replace(_between(host, before, after, ours, busy), unsampled=unsampled)


def _require_symbols(host: Host) -> None:
    perf.require_sampling(host)
    if not host.start_of("/proc/kallsyms", 1 << 16).split(b"\n")[-2].split()[0].strip(b"0"):
        raise Refusal("The kernel hides its symbols from perf, as it does in a container.")


def _between(
    host: Host, before: Reading, after: Reading, ours: cpu_time.Use, busy: Counter[stacks.Stack] | None
) -> Seen:
    """`ours` is in seconds."""
    seconds, use = after.cpu.at - before.cpu.at, cpu_time.between(before.cpu, after.cpu)
    kernel = max(use.kernel - ours.kernel / seconds, 0)
    cpus = kernel + max(use.user - ours.user / seconds, 0)
    traffic = _traffic(host, before, after, seconds)
    if cpus < _LEAST_CPUS or traffic.in_namespaces < _LEAST_PACKETS:
        return Seen(cpus, traffic.in_namespaces)
    tick = 100 / os.sysconf("SC_CLK_TCK") / seconds / cpus
    owners, programs = ({name: count * tick for name, count in one.items()} for one in growth.ticks(before, after))
    between_ports = costs.part_of([traffic.bridged], [traffic.bridged, traffic.to_the_host])
    nanosecond = counted.prices(traffic, cpus, kernel).of_rules
    found = Watch(
        kernel_percent=100 * kernel / cpus,
        is_sampled=bool(busy),
        costs=sampled.shares(busy, between_ports) if busy else counted.shares(traffic, cpus, kernel),
        services=services.find(host, owners, after.processes),
        programs=programs,
        packets=traffic.in_host,
        container_packets={
            one.owner[len(processes.CONTAINER) :]: one.exchanged / seconds
            for one in growth.networks(before, after)
            if one.owner.startswith(processes.CONTAINER)
        },
        reached=traffic.rules.reached,
        rule_price={kind: nanosecond.times(time) for kind, time in rules.NANOSECONDS.items()},
        loopback_price=nanosecond.times(traffic.rules.on_loopback),
        forwarded_rules_part=costs.part_of([traffic.routed_rules], [traffic.routed_rules, traffic.rules.local]),
    )
    around = _surroundings(host, before, after, 100 * use.stolen / (use.stolen + cpus + use.outside))
    return Seen(cpus, traffic.in_namespaces, found, findings=findings.find(found, around))


def _traffic(host: Host, before: Reading, after: Reading, seconds: float) -> counted.Traffic:
    own = after.own.since(before.own)
    in_all = own.handled + sum(one.handled for one in growth.networks(before, after))
    bridged, up, down = (count / seconds for count in growth.on_bridges(own, after.ports))
    work = rules.between(before.rules, after.rules, own.packets, seconds, has_guests=bridged + up > 0)
    filters = (host.read(_FILTERS_BRIDGES) or "0").strip() != "0"
    return counted.Traffic(own.handled / seconds, in_all / seconds, bridged, up, down, work, filters)


def _surroundings(host: Host, before: Reading, after: Reading, stolen_percent: float) -> findings.Surroundings:
    tracked, most = (int(host.read(f"/proc/sys/net/netfilter/nf_conntrack_{name}") or 0) for name in ("count", "max"))
    return findings.Surroundings(
        # One that ran for only a moment is not the service.
        throttled=growth.throttled(before, after, least_periods=20),
        stolen_percent=stolen_percent,
        clock=(host.read(_CLOCK) or "").strip(),
        tracked=tracked,
        most_tracked=most,
        forgotten=after.forgotten - before.forgotten,
    )
