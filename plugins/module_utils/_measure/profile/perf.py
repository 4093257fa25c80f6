"""Samples every CPU with perf."""

from __future__ import annotations

import os
import sys
import tempfile
from typing import Any, Mapping

from ..._core import machine
from ..._core.errors import HostError, Refusal
from ..._core.host import Host
from ..start_time import wait_until
from . import stacks

BLIND_SPOTS = (
    "Sampling sees where time is spent, not why. Mitigations that slow all code (IBRS, STIBP, SSBD, the TLB misses "
    "after a page table switch) and those inlined into other functions have no symbol, so their share is a lower "
    "bound.",
    "The sampling timer cannot interrupt code that runs with interrupts off, which includes much of system call "
    "entry and exit. That time lands on the instruction that turns them on again.",
    "A share is a hint of what a step could yield. Only the benchmark measures it.",
)
MAX_SECONDS = 300
# An odd rate does not beat with the kernel's timers. Large machines get a lower one, to bound the output.
_MOST_HERTZ = 997
_MOST_SAMPLES = 50_000
_LEAST_SAMPLES = 100
_LEAST_DRAWN_SHARE = 0.003
# perf can take seconds to begin sampling, so it starts early, and only the samples of the period count.
_HEAD_START_SECONDS = 15
# perf runs this once it samples. It prints when the period began, by the wall clock and by that of the samples.
_PERIOD = """
import sys, time
start_at, seconds = map(float, sys.argv[1:])
time.sleep(max(start_at - time.time(), 0))
print(time.time(), time.monotonic())
time.sleep(seconds)
"""


def profile(host: Host, options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    seconds = options["duration"]
    if seconds is None or not 1 <= seconds <= MAX_SECONDS:
        raise Refusal(f"duration must be between 1 and {MAX_SECONDS}, and is {seconds}.")
    _require_possible(host)
    if check_mode:
        _sample(host, 0.1)
        return {}
    start_at = options["start_at"] or 0
    wait_until(start_at, early=_HEAD_START_SECONDS)
    started, script = _sample(host, seconds, start_at)
    busy = stacks.busy(stacks.parse(script))
    samples = sum(busy.values())
    if samples < _LEAST_SAMPLES:
        raise HostError(f"Only {samples} samples found a busy CPU. Profile under load, or for longer.")
    in_kernel = [(stack, count) for stack, count in busy.items() if len(stack) > 1]
    if sum(count * (1 if set(stack[1:]) == {stacks.UNKNOWN} else -1) for stack, count in in_kernel) >= 0:
        raise HostError("perf could not name the kernel's functions. Check kernel.kptr_restrict and kernel lockdown.")
    return {
        "started_at": started,
        "seconds": seconds,
        "samples": samples,
        "shares_percent": stacks.shares_percent(busy),
        "stacks": stacks.folded(busy, _LEAST_DRAWN_SHARE),
        "blind_spots": list(BLIND_SPOTS),
    }


def _require_possible(host: Host) -> None:
    if machine.observe(host).container:
        raise Refusal("This host is a container, and its kernel is not its own. Profile the machine that runs it.")
    if not host.has("perf"):
        raise Refusal("perf is not installed. Its package is linux-perf (Debian), linux-tools-* (Ubuntu) or perf.")
    if os.geteuid() != 0:
        raise Refusal("Sampling the kernel needs root. Set become: true.")
    if (host.read("/proc/sys/kernel/kptr_restrict") or "").strip() == "2":
        raise Refusal(
            "kernel.kptr_restrict=2 hides the kernel's symbols from perf. "
            "Go without a profile, or set it to 1 for this run and back to 2 afterwards."
        )


def _sample(host: Host, seconds: float, start_at: float = 0) -> tuple[float, str]:
    """When the period really began, and its samples."""
    hertz = max(1, min(_MOST_HERTZ, int(_MOST_SAMPLES / seconds / (os.cpu_count() or 1))))
    with tempfile.TemporaryDirectory() as folder:
        # Its cache would otherwise stay behind in ~/.debug.
        perf = ["perf", "--buildid-dir", folder]
        # cpu-clock needs no hardware counters, which most virtual machines lack.
        event = ["--event=cpu-clock", f"--freq={hertz}", "--all-cpus", "-g", "--no-buildid", "--clockid=monotonic"]
        period = [sys.executable, "-I", "-c", _PERIOD, str(start_at), str(seconds)]
        printed = host.run([*perf, "record", *event, f"--output={folder}/data", "--", *period])
        started, first = map(float, printed.split())
        within = f"--time={first:.6f},{first + seconds:.6f}"
        return started, host.run([*perf, "script", f"--input={folder}/data", within, "--fields=comm,ip,sym"])
