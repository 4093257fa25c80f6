"""The process that runs a tuning. A run that was killed may be resumed at once, and one that lives may not."""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ....module_utils._core.errors import Refusal
from ..._ansible.scratch import Scratch
from ..log.store import locked

Process = Mapping[str, str]
# The file, and whether its folder was made for it.
_CLAIM = Scratch[tuple[Path, bool]]("claim")


def ours() -> dict[str, str]:
    """ansible-playbook itself, whose child each task is."""
    return of(os.getppid())


def of(pid: int) -> dict[str, str]:
    return {"machine": _machine(), "pid": str(pid), "start": _start_of(pid)}


def description(now: str) -> str:
    user = f"user {os.getuid()}"
    with contextlib.suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    return f"{user} on {socket.gethostname()} (process {os.getppid()}, since {now})"


def is_alive(process: Process) -> bool | None:
    """None where it ran on another machine, or in another container."""
    if process["machine"] != _machine():
        return None
    # An earlier play of our own process has ended.
    return process != ours() and _start_of(int(process["pid"])) == process["start"]


def claim(folder: Path) -> None:
    """Before the results are touched. Where the folder cannot be used, the store says so."""
    path = folder / ".running"
    with contextlib.suppress(OSError):
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            with contextlib.suppress(FileNotFoundError, ValueError):
                if is_alive(other := json.loads(path.read_text())):
                    raise Refusal(
                        f"Another tune (process {other['pid']}) is using {folder}. Wait until it ends, stop it with "
                        "Ctrl-C, or give this one its own hotpath_results_dir."
                    )
            path.write_text(json.dumps(ours()))
        _CLAIM.put((path, is_new))


def give_up_claim() -> None:
    if claimed := _CLAIM.get():
        path, is_new = claimed
        _CLAIM.clear()
        with contextlib.suppress(OSError):
            path.unlink()
            # Only if the plan was refused is it empty.
            if is_new:
                path.parent.rmdir()


def _machine() -> str:
    """Within it, a number means one process."""
    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def _start_of(pid: int) -> str:
    """Empty for a process that has ended, also if its parent has not noticed."""
    if os.path.exists("/proc/self/stat"):
        try:
            state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            return ""
        start = fields[18]
    else:
        argv = ["/bin/ps", "-o", "state=", "-o", "lstart=", "-p", str(pid)]
        printed = subprocess.run(argv, capture_output=True, text=True, env={"TZ": "UTC"}, check=False).stdout
        state, dummy, start = " ".join(printed.split()).partition(" ")
    return "" if state.startswith("Z") else start
