"""The process that makes a live change, and reverts it unless it is confirmed in time.

It runs as a service of its own, so it depends on no connection. It changes the host only after the controller has
said "go", when no answer is on its way that the change could cut off. It is started again whenever it dies or fails,
and goes on from its progress file. It imports nothing of Ansible's.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import shutil
import subprocess
import time
from dataclasses import asdict, dataclass
from typing import Any, Callable, Sequence

from .._core import lock
from .._core.errors import HotpathError
from .._core.host import Host
from .._core.performer import Interference, Performer
from .._core.plan import Operation
from .trial import GO, OBJECTION, PROGRAM, PROGRESS, TrialState, directory_of, ended_of, read_progress, uptime

PATIENCE_SECONDS = 60
# For the controller's "go" command to end.
_HEAD_START_SECONDS = 0.2
_LABEL = "security.selinux"


@dataclass(frozen=True)
class Job:
    switch: str
    token: str
    operations: Sequence[Operation]
    # 0 for no timer.
    seconds: int
    rehearse: bool
    performer: type[Performer] = Performer

    def timer(self) -> type[Timer]:
        return Timer


def main(job: Job) -> int:
    return job.timer()(Host(Programs()), job).run()


class Timer:
    def __init__(self, host: Host, job: Job) -> None:
        self.host, self._job = host, job
        self.folder = f"{directory_of(job.switch)}/{job.token}"
        self._performer = job.performer(host, self.folder)
        self.state = read_progress(host, f"{self.folder}/{PROGRESS}") or TrialState(job.token)

    def run(self) -> int:
        self.work()
        self.locked(self._revert)
        return int(self.state.phase == "stuck")

    def work(self) -> None:
        progress = self.state
        if progress.phase == "armed" and self.arm() and self.wait(uptime(self.host) + PATIENCE_SECONDS, GO):
            progress.due = uptime(self.host) + self._job.seconds if self._job.seconds else None
            self.locked(self.change)
        if progress.phase == "changed":
            self.wait(progress.due, OBJECTION, GO)

    def arm(self) -> bool:
        try:
            for operation in self._job.operations:
                self._performer.prepare_undo(operation, self._job.rehearse)
        except HotpathError as error:
            self.note(cause=f"The change could not have been reverted: {error}", phase="reverting")
            return False
        self.note()
        return True

    def wait(self, until: float | None, *files: str) -> bool:
        while not all(map(self.has, files)):
            if not self.has(PROGRAM) or (until is not None and uptime(self.host) >= until):
                return False
            time.sleep(0.02)
        time.sleep(_HEAD_START_SECONDS)
        return True

    def locked(self, work: Callable[[], None]) -> None:
        """Our modules hold the same lock, so a trial is either kept by one of them or reverted here."""
        with lock.exclusive(patience=math.inf):
            if self.has(PROGRAM):
                work()

    def change(self) -> None:
        if self.state.due is not None and uptime(self.host) >= self.state.due:
            self.note(phase="reverting", cause="Another run held the lock on the host.")
            return
        for number, operation in enumerate(self._job.operations):
            self.note(phase="changing", begun=number + 1, went=True)
            try:
                self._performer.perform(operation)
            except HotpathError as error:
                # What someone else has changed is theirs, and was not touched.
                self.note(phase="reverting", cause=str(error), begun=number + (not isinstance(error, Interference)))
                return
        self.note(phase="changed", changed_at=uptime(self.host), remarks=self._performer.remarks)

    def undo(self) -> bool:
        progress = self.state
        while progress.begun:
            try:
                remarks = self._performer.undo(self._job.operations[progress.begun - 1])
            except HotpathError as error:
                # It must not go on: each later operation removes rules that the failed one was to replace.
                print(f"The revert failed, and is tried again: {error}")
                self.note(phase="stuck", fault=str(error), cause=progress.cause or "A flip failed.")
                return False
            self.note(begun=progress.begun - 1, remarks=progress.remarks + remarks)
        return True

    def _revert(self) -> None:
        progress = self.state
        if not progress.cause:
            self.note(phase="reverting", cause=self.host.read(f"{self.folder}/{OBJECTION}") or self._own_cause())
        if not self.undo():
            return
        progress.phase = "ended"
        self._save(ended_of(self._job.switch))
        print(progress.cause, "The change was undone.", *progress.remarks, flush=True)
        shutil.rmtree(self.folder)
        self.host.remove_directory_if_empty(directory_of(self._job.switch))

    def _own_cause(self) -> str:
        return {
            "armed": "The controller did not start the change in time.",
            "changing": "The process that made the change died, perhaps because memory ran out.",
            "changed": f"The change was not confirmed over a new connection within {self._job.seconds} seconds, so the "
            "host reverted it. Check that it lets a new SSH connection in. On a slow host, raise "
            "confirm_timeout.",
            "finished": "The alternation has ended.",
        }.get(self.state.phase, "The alternation was cut short.")

    def has(self, name: str) -> bool:
        return self.host.exists(f"{self.folder}/{name}")

    def note(self, **changes: Any) -> None:
        vars(self.state).update(changes)
        self._save(f"{self.folder}/{PROGRESS}")

    def _save(self, path: str) -> None:
        try:
            self.host.write(path, json.dumps(asdict(self.state)), 0o600)
        except HotpathError:
            # A full /run must not hold a revert up.
            if not self.state.cause:
                raise


class Programs:
    """What Host asks of an AnsibleModule."""

    get_bin_path = staticmethod(shutil.which)

    def selinux_enabled(self) -> bool:
        return os.path.exists("/sys/fs/selinux/enforce")

    def selinux_context(self, path: str) -> bytes | None:
        with contextlib.suppress(OSError):
            return os.getxattr(path, _LABEL)
        return None

    def selinux_default_context(self, path: str) -> None:
        """A new file takes the label of its folder."""

    def set_context_if_different(self, path: str, label: bytes | None, changed: bool) -> None:
        if label and label != self.selinux_context(path):
            os.setxattr(path, _LABEL, label)

    def run_command(self, argv: list[str], data: bytes | None, **options: Any) -> tuple[int, str, str]:
        environment = {**os.environ, **options["environ_update"]}
        done = subprocess.run(argv, input=data or b"", capture_output=True, env=environment, check=False)
        return done.returncode, done.stdout.decode(errors="surrogateescape"), done.stderr.decode(errors="replace")
