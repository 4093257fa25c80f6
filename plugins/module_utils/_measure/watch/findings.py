"""Costs that no switch of ours removes, each with its evidence and the usual remedy. Pure."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterator, Mapping, NamedTuple

from ..._core.costs import Watch
from ..._system.netfilter.docker import OWNERS_CHAIN
from .sampled import CLOCK, TRACING

# Below these shares, in percent, nothing is said.
_THROTTLED, _STOLEN, _FULL, _NOTABLE = 5, 5, 90, 1
_SLOW_CLOCKS = ("hpet", "acpi_pm", "pit", "xen")
# As the kernel shortens their names.
_AGENTS = (
    "falco", "falcon-sensor", "falcon-sensor-b", "tetragon", "tracee", "tracee-ebpf", "sysdig", "dragent", "wdavdaemon",
    "cbagentd", "s1-agent", "system-probe", "auditbeat", "osqueryd", "elastic-endpoin", "sysmon", "datacollector",
)  # fmt: skip
_LONG_CHAIN = 50


class Finding(NamedTuple):
    # The same on all hosts that have it.
    kind: str
    evidence: str
    remedy: str


@dataclass(frozen=True)
class Surroundings:
    # By control group, the percent of its quota's periods in which it was stopped.
    throttled: Mapping[str, float] = field(default_factory=dict)
    # Of the time in which the CPUs wanted to run.
    stolen_percent: float = 0
    clock: str = ""
    tracked: int = 0
    most_tracked: int = 0
    forgotten: int = 0


def find(watch: Watch, around: Surroundings) -> list[Finding]:
    return [*_of_the_cpu(watch, around), *_of_the_network(watch, around), *_of_agents(watch)]


def _of_the_cpu(watch: Watch, around: Surroundings) -> Iterator[Finding]:
    group, percent = max(around.throttled.items(), key=lambda one: one[1], default=("", 0))
    if percent >= _THROTTLED:
        yield Finding(
            "quota",
            f"A CPU quota stopped the control group {group} in {percent:.0f}% of its periods.",
            "Raise or remove CPUQuota, or the container's limit on CPUs, or run fewer threads.",
        )
    if around.stolen_percent >= _STOLEN:
        yield Finding(
            "steal",
            f"The hypervisor took {around.stolen_percent:.0f}% of the CPU time that this host asked for.",
            "Move it to an instance type with dedicated CPUs, or give it more CPU credits.",
        )
    reading = watch.costs.get(CLOCK)
    if around.clock in _SLOW_CLOCKS and (reading is None or reading.high >= _NOTABLE):
        share = f" That takes about {sum(reading) / 2:.0f}% of the CPU time." if reading else ""
        yield Finding(
            "clock",
            f"The clock source is {around.clock}, which is slow to read.{share}",
            "Use tsc if available_clocksource lists it. If not, the kernel's log says why.",
        )


def _of_the_network(watch: Watch, around: Surroundings) -> Iterator[Finding]:
    if around.forgotten or (around.most_tracked and 100 * around.tracked >= _FULL * around.most_tracked):
        forgotten = f", and {around.forgotten:,} were dropped to make room" if around.forgotten else ""
        yield Finding(
            "connections",
            f"The table of tracked connections holds {around.tracked:,} of {around.most_tracked:,}{forgotten}.",
            "Raise net.netfilter.nf_conntrack_max, or keep connections open for longer. A full table drops new ones.",
        )
    for (command, dummy, chain), reached in watch.reached.items():
        if chain == OWNERS_CHAIN and reached[0] and (met := sum(reached) / reached[0]) >= _LONG_CHAIN:
            low, high = watch.rule_price[command.rpartition("-")[2]].times(sum(reached))
            if high >= _NOTABLE:
                yield Finding(
                    "chain",
                    f"Each packet of the containers meets {met:,.0f} rules in {chain}, which takes about "
                    f"{low:.0f} to {min(high, watch.kernel_percent):.0f}% of the CPU time.",
                    "Put the addresses into an ipset, or let established connections leave the chain first.",
                )


def _of_agents(watch: Watch) -> Iterator[Finding]:
    agents = [name for name in _AGENTS if name in watch.programs]
    own, attached = watch.program(*agents).low, watch.costs.get(TRACING)
    evidence = [f"The security agent {', '.join(agents)} takes {own:.0f}% of the CPU time."] if agents else []
    if attached is None:
        evidence += ["What it adds to each system call shows only with perf."] if agents else []
    elif attached.low >= _NOTABLE:
        evidence.append(f"Programs that watch system calls take about {sum(attached) / 2:.0f}% inside the kernel.")
    elif own < _NOTABLE:
        return
    if evidence:
        remedy = (
            "Ask whoever runs the agent to leave out the service's reads and writes. bpftool link list shows its hooks."
        )
        yield Finding("agent", " ".join(evidence), remedy)
