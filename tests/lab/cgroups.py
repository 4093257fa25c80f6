"""The lab's control groups. They keep two systemds apart, bound the memory, and list every process to kill."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from pathlib import Path

from .system import NAME, LabError

# For all hosts of one lab together, with their files, which are in memory.
MEMORY_BYTES = 6 * 2**30
_TOP = Path("/sys/fs/cgroup")


def enter_command(host: str) -> list[str]:
    """Words that run the command after them inside the host's group."""
    groups = [lab / host for lab in _labs()]
    for group in groups:
        group.mkdir(parents=True, exist_ok=True)
    memory_limit().write_text(str(MEMORY_BYTES))
    return ["sh", "-ec", "".join(f"echo $$ > {group}/cgroup.procs; " for group in groups) + 'exec "$@"', "sh"]


def memory_limit() -> Path:
    for limit in (lab / name for lab in _labs() for name in ("memory.max", "memory.limit_in_bytes")):
        if limit.exists():
            return limit
    raise LabError(f"The lab needs control groups under {_TOP}, with the memory controller.")


def remove(host: str = "") -> None:
    """Kills one host, or all of them."""
    deadline = time.monotonic() + 30
    while groups := [lab / host for lab in _labs() if (lab / host).exists()]:
        if time.monotonic() > deadline:
            raise LabError(f"Processes in {groups[0]} do not end.")
        for group in groups:
            for folder, dummy, dummy in os.walk(group, topdown=False):
                # A group stays busy until its killed processes are gone; the next round takes it.
                with contextlib.suppress(OSError):
                    _kill_members(Path(folder))
                    os.rmdir(folder)
        time.sleep(0.1)


def await_end(host: str, seconds: int) -> None:
    deadline = time.monotonic() + seconds
    while any((lab / host / "cgroup.procs").read_text() for lab in _labs()):
        if time.monotonic() > deadline:
            raise LabError(f"{host} did not shut down within {seconds} seconds.")
        time.sleep(0.5)


def _labs() -> list[Path]:
    """The lab's group in the unified hierarchy, or in each of those that it needs in the hybrid layout."""
    parents = [_TOP, _TOP / "unified", _TOP / "systemd"]
    # Below our own group, so that a limit which we are under holds for the hosts too.
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        if ":memory:/" in line:
            parents.append(_TOP / "memory" / line.partition(":memory:/")[2])
    return [parent / NAME for parent in parents if (parent / "cgroup.procs").exists()]


def _kill_members(group: Path) -> None:
    for pid in map(int, (group / "cgroup.procs").read_text().split()):
        if pid > 0:
            os.kill(pid, signal.SIGKILL)
