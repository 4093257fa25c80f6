"""Where the lab keeps its files, and how it runs commands on the machine that hosts it."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

FILES = Path(__file__).resolve().parent / "files"
# Labs of different names can run side by side. Those whose names differ only after a dot share their images.
NAME = f"hotpath-{os.environ.get('HOTPATH_LAB') or 'lab'}"
CACHE = Path("/var/cache", NAME.partition(".")[0])
STATE = Path("/run", NAME)
# Every namespace starts with this, which is how teardown finds them.
PREFIX = f"{NAME}-"


class LabError(Exception):
    """The lab could not be built or started."""


def run(*argv: str | Path) -> str:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"{' '.join(map(str, argv))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def run_attached(argv: Sequence[str], **environment: str) -> None:
    """Run a command on our terminal. If we are interrupted, it ends with all that it started."""
    process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, env=os.environ | environment, start_new_session=True)
    try:
        if process.wait():
            raise LabError(f"{' '.join(argv)} failed.")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def spawn(name: str, *argv: str | Path) -> None:
    """Start a host's process detached, so that it outlives the command that started it."""
    with (STATE / f"{name}.log").open("w") as log:
        subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
