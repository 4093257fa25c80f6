"""One control group per host: it keeps two systemds apart, and lists every process to kill."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from pathlib import Path

from .system import PREFIX, LabError

# The unified hierarchy, or the two that systemd uses in the hybrid layout.
MOUNTS = [Path("/sys/fs/cgroup", name) for name in ("", "unified", "systemd")]


def enter_command(name: str) -> list[str]:
    """Words that run the command after them inside a new group."""
    groups = [mount / f"{PREFIX}{name}" for mount in MOUNTS if (mount / "cgroup.procs").exists()]
    if not groups:
        raise LabError("The lab needs control groups under /sys/fs/cgroup.")
    for group in groups:
        group.mkdir()
    return ["sh", "-ec", "".join(f"echo $$ > {group}/cgroup.procs; " for group in groups) + 'exec "$@"', "sh"]


def remove_all() -> None:
    deadline = time.monotonic() + 30
    while groups := [group for mount in MOUNTS for group in mount.glob(f"{PREFIX}*")]:
        if time.monotonic() > deadline:
            raise LabError(f"Processes in {groups[0]} do not end.")
        for group in groups:
            for folder, _, _ in os.walk(group, topdown=False):
                # A group stays busy until its killed processes are gone; the next round takes it.
                with contextlib.suppress(OSError):
                    _kill_members(Path(folder))
                    os.rmdir(folder)
        time.sleep(0.1)


def _kill_members(group: Path) -> None:
    for pid in map(int, (group / "cgroup.procs").read_text().split()):
        if pid > 0:
            os.kill(pid, signal.SIGKILL)
