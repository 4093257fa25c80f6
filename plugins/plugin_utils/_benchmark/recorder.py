"""The server's CPU time, second by second. A shell loop reads it, since a module would add its own start-up."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...module_utils._measure.load import counters

_SEPARATOR = "=="
_READINGS_OF_A_LOAD = 20
_SHORTEST_PAUSE = 0.1
_COUNTERS = ["date +%s.%N", "getconf CLK_TCK", *(f"cat {path} 2>/dev/null" for path in counters.FILES)]


@dataclass(frozen=True)
class CpuReading:
    at: float
    # Summed over all CPUs.
    user_seconds: float
    kernel_seconds: float


def read_counters(shell: Callable[[str], str]) -> counters.Counters:
    return _parse_counters(shell(_counters_script()))[0]


def start_script(load_seconds: float, patience: float) -> str:
    """The loop ends when its file is gone, or by itself. It prints the counters, and then that file's name."""
    pause = max(load_seconds / _READINGS_OF_A_LOAD, _SHORTEST_PAUSE)
    loop = (
        f'n={int(patience / pause)}; while [ $((n -= 1)) -gt 0 ] && [ -e "$1" ]; do '
        f'read up _ </proc/uptime; read cpu </proc/stat; echo "$up $cpu"; sleep {pause:.2f}; done; rm -f "$1"'
    )
    # Ansible's terminal hangs up as soon as this command ends.
    detached = f'trap \'\' HUP; setsid sh -c {shlex.quote(loop)} sh "$log" </dev/null >>"$log" 2>/dev/null &'
    return f'{_counters_script()}log=$(mktemp) && {{ {detached} }} && echo "$log"'


def parse_start(printed: str) -> tuple[counters.Counters, str]:
    now, _, log = _parse_counters(printed)
    return now, log


def stop_script(log: str) -> str:
    return f"{_counters_script()}cat /proc/uptime; date +%s.%N; cat {shlex.quote(log)}; rm -f {shlex.quote(log)}"


def parse_stop(printed: str) -> tuple[counters.Counters, list[CpuReading]]:
    """The readings are timed by the server's clock."""
    now, ticks, rest = _parse_counters(printed)
    uptime, date, *lines = rest.splitlines()
    booted = float(date) - float(uptime.split()[0])
    return now, [reading_of(line, ticks, booted) for line in lines if len(line.split()) > 8]


def reading_of(line: str, ticks: int, origin: float = 0) -> CpuReading:
    """From a time and the first line of /proc/stat."""
    at, _, stat = line.partition(" ")
    user, kernel, _ = counters.cpu_seconds(stat, ticks)
    return CpuReading(origin + float(at), user, kernel)


def busy_cpus(readings: Sequence[CpuReading], begin: float, end: float) -> tuple[float, float] | None:
    """How many were in user space and in the kernel, on average, from the readings within that time alone."""
    inside = [one for one in readings if begin <= one.at <= end]
    if len(inside) < 2 or (seconds := inside[-1].at - inside[0].at) <= 0:
        return None
    first, last = inside[0], inside[-1]
    return (last.user_seconds - first.user_seconds) / seconds, (last.kernel_seconds - first.kernel_seconds) / seconds


def _counters_script() -> str:
    return "".join(f"{command}; echo {_SEPARATOR}; " for command in _COUNTERS)


def _parse_counters(printed: str) -> tuple[counters.Counters, int, str]:
    clock, ticks, *texts, rest = (part.strip() for part in printed.split(_SEPARATOR))
    return counters.parse(float(clock), int(ticks), texts), int(ticks), rest
