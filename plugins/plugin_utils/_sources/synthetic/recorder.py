"""The server's CPU time, second by second. A shell loop reads it, since a module would add its own start-up."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ....module_utils._core import cpu_time
from ....module_utils._measure.load import counters

Shell = Callable[[str], str]
_SEPARATOR = "=="
_READINGS_OF_A_LOAD = 20
_SHORTEST_PAUSE = 0.1
_UNITS = "(cd /sys/fs/cgroup && grep -s usage_usec user.slice/cpu.stat machine.slice/cpu.stat system.slice/*/cpu.stat)"
_COUNTERS = [
    f"{cpu_time.SHELL_SET_UP}; {cpu_time.SHELL_LINE}",
    _UNITS,
    *(f"cat {path} 2>/dev/null" for path in counters.FILES),
]


def read(shell: Shell, then: str = "") -> tuple[counters.Counters, str]:
    """With what the command prints that follows in the same call."""
    printed = shell("".join(f"{command}; echo {_SEPARATOR}; " for command in _COUNTERS) + then)
    cpu, units, *texts, rest = (part.strip() for part in printed.split(_SEPARATOR))
    return replace(counters.parse(cpu, texts), unit_seconds=_unit_seconds(units)), rest


def start(shell: Shell, load_seconds: float, patience: float) -> tuple[counters.Counters, str]:
    """The loop ends when its file is gone, or by itself. Returns the counters, and that file's name."""
    pause = max(load_seconds / _READINGS_OF_A_LOAD, _SHORTEST_PAUSE)
    loop = (
        f'{cpu_time.SHELL_SET_UP}; n={int(patience / pause)}; while [ $((n -= 1)) -gt 0 ] && [ -e "$1" ]; do '
        f'{cpu_time.SHELL_LINE}; sleep {pause:.2f}; done; rm -f "$1"'
    )
    # Ansible's terminal hangs up as soon as this command ends.
    detached = f'trap \'\' HUP; setsid sh -c {shlex.quote(loop)} sh "$log" </dev/null >>"$log" 2>/dev/null &'
    return read(shell, f'log=$(mktemp) && {{ {detached} }} && echo "$log"')


def stop(shell: Shell, log: str) -> tuple[counters.Counters, list[cpu_time.Reading]]:
    """The readings are timed by the server's clock."""
    now, recorded = read(shell, f"cat {shlex.quote(log)}; rm -f {shlex.quote(log)}")
    # A full disk may have cut the last line short.
    return now, [cpu_time.parse(line) for line in recorded.splitlines()[:-1]]


def use_within(readings: Sequence[cpu_time.Reading], begin: float, end: float) -> cpu_time.Use | None:
    """From the readings within that time alone."""
    inside = [one for one in readings if begin <= one.at <= end]
    return cpu_time.between(inside[0], inside[-1]) if len(inside) > 1 and inside[-1].at > inside[0].at else None


def _unit_seconds(printed: str) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for unit, microseconds in re.findall(r"([^/\n]+)/cpu.stat:usage_usec (\d+)", printed):
        # A container's unit gets a new name when it is recreated.
        seconds[re.sub(r"[0-9a-f]{32,}", "*", unit)] += int(microseconds) / 1e6
    return dict(seconds)
