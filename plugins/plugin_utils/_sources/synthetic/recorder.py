"""The server's CPU time, second by second. A shell loop reads it, since a module would add its own start-up."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ....module_utils._core import cpu_time
from ....module_utils._measure.load import counters

_SEPARATOR = "=="
_READINGS_OF_A_LOAD = 20
_SHORTEST_PAUSE = 0.1
_UNITS = "(cd /sys/fs/cgroup && grep -s usage_usec user.slice/cpu.stat machine.slice/cpu.stat system.slice/*/cpu.stat)"
_COUNTERS = [
    f"{cpu_time.SHELL_SET_UP}; {cpu_time.SHELL_LINE}",
    _UNITS,
    *(f"cat {path} 2>/dev/null" for path in counters.FILES),
]


def read_counters(shell: Callable[[str], str]) -> counters.Counters:
    return parse_start(shell(_counters_script()))[0]


def start_script(load_seconds: float, patience: float) -> str:
    """The loop ends when its file is gone, or by itself. It prints the counters, and then that file's name."""
    pause = max(load_seconds / _READINGS_OF_A_LOAD, _SHORTEST_PAUSE)
    loop = (
        f'{cpu_time.SHELL_SET_UP}; n={int(patience / pause)}; while [ $((n -= 1)) -gt 0 ] && [ -e "$1" ]; do '
        f'{cpu_time.SHELL_LINE}; sleep {pause:.2f}; done; rm -f "$1"'
    )
    # Ansible's terminal hangs up as soon as this command ends.
    detached = f'trap \'\' HUP; setsid sh -c {shlex.quote(loop)} sh "$log" </dev/null >>"$log" 2>/dev/null &'
    return f'{_counters_script()}log=$(mktemp) && {{ {detached} }} && echo "$log"'


def parse_start(printed: str) -> tuple[counters.Counters, str]:
    cpu, units, *texts, rest = (part.strip() for part in printed.split(_SEPARATOR))
    return replace(counters.parse(cpu, texts), unit_seconds=_unit_seconds(units)), rest


def stop_script(log: str) -> str:
    return f"{_counters_script()}cat {shlex.quote(log)}; rm -f {shlex.quote(log)}"


def parse_stop(printed: str) -> tuple[counters.Counters, list[cpu_time.Reading]]:
    """The readings are timed by the server's clock."""
    now, rest = parse_start(printed)
    # A full disk may have cut the last line short.
    return now, [cpu_time.parse(line) for line in rest.splitlines()[:-1]]


def use_within(readings: Sequence[cpu_time.Reading], begin: float, end: float) -> cpu_time.Use | None:
    """From the readings within that time alone."""
    inside = [one for one in readings if begin <= one.at <= end]
    return cpu_time.between(inside[0], inside[-1]) if len(inside) > 1 and inside[-1].at > inside[0].at else None


def _counters_script() -> str:
    return "".join(f"{command}; echo {_SEPARATOR}; " for command in _COUNTERS)


def _unit_seconds(printed: str) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for unit, microseconds in re.findall(r"([^/\n]+)/cpu.stat:usage_usec (\d+)", printed):
        # A container's unit gets a new name when it is recreated.
        seconds[re.sub(r"[0-9a-f]{32,}", "*", unit)] += int(microseconds) / 1e6
    return dict(seconds)
