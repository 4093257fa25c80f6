"""Samples every CPU with perf."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections import Counter
from typing import Any, Callable, Iterator, Mapping, NamedTuple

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


class Budget(NamedTuple):
    # An odd rate does not beat with the kernel's timers. Large machines get a lower one, to bound the samples.
    hertz: int
    samples: int
    # To name the frames of user code, perf reads each program from disk. Leaving them out needs perf 5.3.
    kernel_only: bool = False


class Recording(NamedTuple):
    # When the period really began.
    started: float
    read: Callable[[], Counter[stacks.Stack]]


_PROFILE = Budget(997, 50_000)


def profile(host: Host, options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    seconds = options["duration"]
    if seconds is None or not 1 <= seconds <= MAX_SECONDS:
        raise Refusal(f"duration must be between 1 and {MAX_SECONDS}, and is {seconds}.")
    if machine.is_container(host):
        raise Refusal("This host is a container, and its kernel is not its own. Profile the machine that runs it.")
    require_sampling(host)
    if check_mode:
        with recorded(host, 0.1, _PROFILE) as recording:
            recording.read()
        return {}
    start_at = options["start_at"] or 0
    wait_until(start_at, early=_HEAD_START_SECONDS)
    with recorded(host, seconds, _PROFILE, start_at) as recording:
        busy = busy_stacks(recording.read())
    return {
        "started_at": recording.started,
        "seconds": seconds,
        "samples": sum(busy.values()),
        "shares_percent": stacks.shares_percent(busy),
        "stacks": stacks.folded(busy, _LEAST_DRAWN_SHARE),
        "blind_spots": list(BLIND_SPOTS),
    }


def require_sampling(host: Host) -> None:
    if not host.has("perf"):
        raise Refusal("perf is not installed. Its package is linux-perf (Debian), linux-tools-* (Ubuntu) or perf.")
    if os.geteuid() != 0:
        raise Refusal("Sampling the kernel needs root. Set become: true.")
    if (host.read("/proc/sys/kernel/kptr_restrict") or "").strip() == "2":
        raise Refusal(
            "kernel.kptr_restrict=2 hides the kernel's symbols from perf. "
            "Go without a profile, or set it to 1 for this run and back to 2 afterwards."
        )


def busy_stacks(every: Counter[stacks.Stack], in_a_container: bool = False) -> Counter[stacks.Stack]:
    busy = stacks.busy(every, in_a_container)
    if (samples := sum(busy.values())) < _LEAST_SAMPLES:
        raise HostError(f"Only {samples} samples found a busy CPU. The host needs more load for that.")
    in_kernel = [(stack, count) for stack, count in busy.items() if len(stack) > 1]
    if sum(count * (1 if set(stack[1:]) == {stacks.UNKNOWN} else -1) for stack, count in in_kernel) >= 0:
        raise HostError("perf could not name the kernel's functions. Check kernel.kptr_restrict and kernel lockdown.")
    return busy


@contextlib.contextmanager
def recorded(host: Host, seconds: float, budget: Budget, start_at: float = 0) -> Iterator[Recording]:
    """The block begins when the period is over."""
    hertz = max(1, min(budget.hertz, int(budget.samples / seconds / (os.cpu_count() or 1))))
    with tempfile.TemporaryDirectory() as folder:
        # Its cache would otherwise stay behind in ~/.debug.
        perf = ["perf", "--buildid-dir", folder]
        # cpu-clock needs no hardware counters, which most virtual machines lack.
        event = ["--event=cpu-clock", f"--freq={hertz}", "--all-cpus", "-g", "--no-buildid", "--clockid=monotonic"]
        event += ["--kernel-callchains", "--no-bpf-event"] if budget.kernel_only else []
        period = [sys.executable, "-I", "-c", _PERIOD, str(start_at), str(seconds)]
        done = host.attempt([*perf, "record", *event, f"--output={folder}/data", "--", *period])
        if done.status:
            raise HostError(f"perf could not sample: {' '.join(done.stderr.split())[:300].rstrip('.')}.")
        started, first = map(float, done.stdout.split())
        within = f"--time={first:.6f},{first + seconds:.6f}"
        # In a container, perf gives the idle loop the name of whatever has last started outside it.
        fields = f"--fields={'pid' if budget.kernel_only else 'comm'},ip,sym"
        script = [*perf, "script", f"--input={folder}/data", within, fields]
        yield Recording(started, lambda: stacks.parse(host.run(script), budget.kernel_only))
