"""A host's CPU time, from the counters that a clock keeps.

The busy columns of /proc/stat are sampled at the timer's tick. Control groups are exact, but miss the kernel's threads
and the packet work of a CPU that is otherwise idle. Idle time covers those, but since Linux 7.2 it is exact only while
the tick is stopped. So a machine was at least as busy as either of the two says. A container has only its own group.
"""

from __future__ import annotations

import glob
import os
import time
from dataclasses import dataclass

# Only a group below the root, as a container has, has a type.
_IN_A_CONTAINER = "/sys/fs/cgroup/cgroup.type"
# A machine's are systemd's outermost slices and scopes.
_GROUPS = {"container": "/sys/fs/cgroup/cpu.stat", "machine": "/sys/fs/cgroup/*.s*e/cpu.stat"}
# The same on every architecture that has systemd.
_TICKS_PER_SECOND = 100
# These print what line() returns, where no Python of ours runs. Between two slices, a shell would take too long.
SHELL_SET_UP = (
    f"cpus=$(grep -c '^cpu[0-9]' /proc/stat); if [ -e {_IN_A_CONTAINER} ]; "
    f"then kind=container files={_GROUPS['container']}; else kind=machine files='{_GROUPS['machine']}'; fi"
)
SHELL_LINE = (
    'at=$(date +%s.%N); read cpu </proc/stat; groups=; for file in $files; do [ -e "$file" ] && '
    '{ read all; read user; groups="$groups $all $user"; } <"$file"; done; echo "$at $cpus $cpu $kind $groups"'
)


@dataclass(frozen=True)
class Reading:
    at: float
    cpus: int
    # The machine's seconds, summed over its CPUs.
    user: float
    idle: float
    stolen: float
    kernel: float = 0
    # Those of the host's control groups: in all, and in user space.
    in_groups: float = 0
    user_in_groups: float = 0
    is_container: bool = False


@dataclass(frozen=True)
class Use:
    """Each is a number of CPUs, on average over some time."""

    user: float
    kernel: float
    idle: float = 0
    # By the hypervisor.
    stolen: float = 0
    # By the rest of the machine, where the host is a container.
    outside: float = 0


def line(at: float | None = None) -> str:
    with open("/proc/stat", encoding="ascii") as stat:
        rows = [row.strip() for row in stat if row.startswith("cpu")]
    kind = "container" if os.path.exists(_IN_A_CONTAINER) else "machine"
    words = [f"{time.time() if at is None else at:.6f}", str(len(rows) - 1), rows[0], kind]
    for path in glob.glob(_GROUPS[kind]):
        with open(path, encoding="ascii") as group:
            words += group.read().split()[:4]
    return " ".join(words)


def parse(text: str) -> Reading:
    at, cpus, dummy, *words = text.split()
    user, nice, system, idle, waiting, hard, soft, stolen = (int(word) / _TICKS_PER_SECOND for word in words[:8])
    in_all, in_user = (
        sum(int(value) for key, value in zip(words, words[1:]) if key == name) / 1e6
        for name in ("usage_usec", "user_usec")
    )
    machine = user + nice, idle + waiting, stolen, system + hard + soft
    return Reading(float(at), int(cpus), *machine, in_all, in_user, "container" in words)


def between(before: Reading, after: Reading) -> Use:
    user, kernel, idle, stolen, in_groups, user_in_groups = (
        (getattr(after, name) - getattr(before, name)) / max(after.at - before.at, 1e-6)
        for name in ("user", "kernel", "idle", "stolen", "in_groups", "user_in_groups")
    )
    awake = max(after.cpus - idle, 0)
    # Time that is stolen from a CPU while it wakes may also count as idle. So the ticks say how little may be left.
    busy = max(awake - stolen, min(user + kernel, awake), in_groups)
    own, user = (in_groups, user_in_groups) if after.is_container else (busy, max(user, user_in_groups))
    return Use(min(user, own), max(own - user, 0), idle, stolen, busy - own)
