"""A program that runs beside the caller, and cannot outlast its deadline. Host.run has no such bound."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from typing import Mapping, Sequence

from ..._core.errors import HostError
from .run import Spent

_MOST_OUTPUT_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Ended:
    spent: Spent
    # None where it had to be killed.
    status: int | None
    stem: str

    def printed(self, stream: str = "out", most: int = _MOST_OUTPUT_BYTES) -> str:
        """The end of its `out` or `err`."""
        with open(f"{self.stem}.{stream}", "rb") as file:
            file.seek(max(os.path.getsize(file.name) - most, 0))
            return file.read().decode(errors="replace").strip()


class Process:
    def __init__(self, argv: Sequence[str], stem: str, deadline: float, environment: Mapping[str, str]) -> None:
        """Its output goes to files that begin with `stem`."""
        self._stem, self._deadline = stem, deadline
        self._over = threading.Event()
        self._began = self._ended = time.time()
        alarm = max(math.ceil(deadline - time.time()), 0) + 2
        try:
            with open(f"{stem}.out", "wb") as out, open(f"{stem}.err", "wb") as err:
                self._child = subprocess.Popen(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    env={**os.environ, **environment},
                    start_new_session=True,
                    # An alarm survives exec, and so ends the load even if this module is killed.
                    preexec_fn=lambda: signal.alarm(alarm),
                )
        except OSError as error:
            raise HostError(f"Could not run {argv[0]}: {error.strerror}.") from error
        self.pid = self._child.pid
        threading.Thread(target=self._await_exit, daemon=True).start()

    def ends_by(self, moment: float) -> bool:
        return self._over.wait(max(min(moment, self._deadline) - time.time(), 0))

    def send(self, number: signal.Signals) -> None:
        os.kill(self.pid, number)

    def finish(self, by: float = math.inf) -> Ended:
        """Waits until then at most, and kills whatever is left, its children too."""
        in_time = self.ends_by(by)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._over.wait()
        dummy, raw, usage = os.wait4(self.pid, 0)
        status = self._child.returncode = os.WEXITSTATUS(raw) if os.WIFEXITED(raw) else -os.WTERMSIG(raw)
        spent = Spent(self._began, self._ended, usage.ru_utime, usage.ru_stime)
        return Ended(spent, status if in_time else None, self._stem)

    def _await_exit(self) -> None:
        # Not reaped yet, so that its number cannot go to another process before the last signal.
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        self._ended = time.time()
        self._over.set()
