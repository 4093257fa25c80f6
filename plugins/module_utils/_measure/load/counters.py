"""A host's CPU time, connection tracking and traffic, read before and after a load."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Sequence

from ..._core import cpu_time
from ..._core.host import Host
from ..._system.network.table_parser import sent_bytes
from .run import InvalidRun

_SYSCTL = "/proc/sys/net/netfilter/nf_conntrack_"
FILES = (f"{_SYSCTL}count", f"{_SYSCTL}max", "/proc/net/stat/nf_conntrack", "/proc/net/dev")


@dataclass(frozen=True)
class Counters:
    cpu: cpu_time.Reading
    # All zero where nothing is tracked.
    tracked: int
    tracking_limit: int
    tracking_drops: int
    # By network device.
    sent_bytes: dict[str, int] = field(default_factory=dict)
    # By systemd's unit. Only the controller reads them.
    unit_seconds: dict[str, float] = field(default_factory=dict)


def read(host: Host) -> Counters:
    return parse(cpu_time.line(), [host.read(path) or "" for path in FILES])


def parse(cpu_line: str, texts: Sequence[str]) -> Counters:
    """`texts` are those of FILES, and empty where one is missing."""
    count, limit, table, devices = texts
    return Counters(cpu_time.parse(cpu_line), int(count or 0), int(limit or 0), drops(table), sent_bytes(devices))


def drops(table: str) -> int:
    """Packets dropped and entries evicted. The table has a row for each CPU, and its columns vary with the kernel."""
    names, *rows = [line.split() for line in table.splitlines()] or [[]]
    return sum(int(cell, 16) for row in rows for name, cell in zip(names, row) if name in ("drop", "early_drop"))


def usage(before: Counters, after: Counters) -> dict[str, float]:
    use, seconds = cpu_time.between(before.cpu, after.cpu), after.cpu.at - before.cpu.at
    return {f"{kind}_seconds": getattr(use, kind) * seconds for kind in ("user", "kernel", "idle")}


def require_room(before: Counters, after: Counters, where: str) -> None:
    """Check this first, since a full table is the cause of whatever else has failed."""
    # A clash between two packets also counts as a drop, and some kernels show no drops at all.
    dropped = after.tracking_drops > before.tracking_drops
    if 0 < after.tracking_limit * (0.5 if dropped else 0.99) <= after.tracked:
        raise InvalidRun(
            f"The run is invalid: the conntrack table of {where} filled up, so the kernel dropped packets. "
            "Raise net.netfilter.nf_conntrack_max there, or lower connections."
        )
