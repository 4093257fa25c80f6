"""The process that makes a live change, and reverts it unless it is confirmed in time.

It runs as a service of its own, so it depends on no connection. It changes the host only after the controller has
said "go", when no answer is on its way that the change could cut off. It is started again whenever it dies or fails,
and goes on from its progress file. It imports nothing of Ansible's.
"""

from __future__ import annotations

import json
import math
import os
import shutil
import subprocess
import time
from dataclasses import asdict, dataclass
from typing import Any, Callable, Sequence

from .. import lock
from ..errors import HotpathError
from ..host import Host
from ..plan import Operation
from .performer import Interference, Performer
from .trial import GO, OBJECTION, PROGRAM, PROGRESS, TrialState, directory_of, ended_of, read_progress, uptime

PATIENCE_SECONDS = 60
# For the controller's "go" command to end.
_HEAD_START_SECONDS = 0.2


@dataclass(frozen=True)
class Job:
    switch: str
    token: str
    operations: Sequence[Operation]
    # 0 for no timer.
    seconds: int
    rehearse: bool
    performer: type[Performer] = Performer


def main(job: Job) -> int:
    return _Timer(Host(_Programs()), job).run()


class _Timer:
    def __init__(self, host: Host, job: Job) -> None:
        self._host, self._job = host, job
        self._folder = f"{directory_of(job.switch)}/{job.token}"
        self._performer = job.performer(host, self._folder)
        self._progress = read_progress(host, f"{self._folder}/{PROGRESS}") or TrialState(job.token)

    def run(self) -> int:
        progress = self._progress
        if progress.phase == "armed" and self._arm() and self._wait(uptime(self._host) + PATIENCE_SECONDS, GO):
            progress.due = uptime(self._host) + self._job.seconds if self._job.seconds else None
            self._locked(self._change)
        if progress.phase == "changed":
            self._wait(progress.due, OBJECTION, GO)
        self._locked(self._revert)
        return int(progress.phase == "stuck")

    def _arm(self) -> bool:
        try:
            for operation in self._job.operations:
                self._performer.prepare_undo(operation, self._job.rehearse)
        except HotpathError as error:
            self._note(cause=f"The change could not have been reverted: {error}", phase="reverting")
            return False
        self._note()
        return True

    def _wait(self, until: float | None, *files: str) -> bool:
        while not all(map(self._has, files)):
            if not self._has(PROGRAM) or (until is not None and uptime(self._host) >= until):
                return False
            time.sleep(0.02)
        time.sleep(_HEAD_START_SECONDS)
        return True

    def _locked(self, work: Callable[[], None]) -> None:
        """Our modules hold the same lock, so a trial is either kept by one of them or reverted here."""
        with lock.exclusive(patience=math.inf):
            if self._has(PROGRAM):
                work()

    def _change(self) -> None:
        if self._progress.due is not None and uptime(self._host) >= self._progress.due:
            self._note(phase="reverting", cause="Another run kept the host locked.")
            return
        for number, operation in enumerate(self._job.operations):
            self._note(phase="changing", begun=number + 1, went=True)
            try:
                self._performer.perform(operation)
            except HotpathError as error:
                # What someone else has changed is theirs, and was not touched.
                self._note(phase="reverting", cause=str(error), begun=number + (not isinstance(error, Interference)))
                return
        self._note(phase="changed", changed_at=uptime(self._host))

    def _revert(self) -> None:
        progress = self._progress
        if not progress.cause:
            self._note(phase="reverting", cause=self._host.read(f"{self._folder}/{OBJECTION}") or self._own_cause())
        while progress.begun:
            try:
                remarks = self._performer.undo(self._job.operations[progress.begun - 1])
            except HotpathError as error:
                # It must not go on: each later operation removes rules that the failed one was to replace.
                print(f"The revert failed, and is tried again: {error}")
                self._note(phase="stuck", fault=str(error))
                return
            self._note(begun=progress.begun - 1, remarks=progress.remarks + remarks)
        progress.phase = "ended"
        self._save(ended_of(self._job.switch))
        print(progress.cause, "The change was undone.", *progress.remarks, flush=True)
        shutil.rmtree(self._folder)
        self._host.remove_directory_if_empty(directory_of(self._job.switch))

    def _own_cause(self) -> str:
        return {
            "armed": "The controller did not start the change in time.",
            "changing": "The process that made the change died, perhaps for want of memory.",
            "changed": f"The change was not confirmed over a new connection within {self._job.seconds} seconds, so the "
            "host reverted it. Check that it lets a new SSH connection in. On a slow host, raise "
            "confirm_timeout.",
        }[self._progress.phase]

    def _has(self, name: str) -> bool:
        return self._host.exists(f"{self._folder}/{name}")

    def _note(self, **changes: Any) -> None:
        vars(self._progress).update(changes)
        self._save(f"{self._folder}/{PROGRESS}")

    def _save(self, path: str) -> None:
        try:
            self._host.write(path, json.dumps(asdict(self._progress)), 0o600)
        except HotpathError:
            # A full /run must not hold a revert up.
            if not self._progress.cause:
                raise


class _Programs:
    """What Host asks of an AnsibleModule."""

    check_mode = False
    get_bin_path = staticmethod(shutil.which)

    def selinux_enabled(self) -> bool:
        """The only file outside /run takes the label of its folder."""
        return False

    def run_command(self, argv: list[str], data: bytes | None, **options: Any) -> tuple[int, str, str]:
        environment = {**os.environ, **options["environ_update"]}
        done = subprocess.run(argv, input=data or b"", capture_output=True, env=environment, check=False)
        return done.returncode, done.stdout.decode(errors="surrogateescape"), done.stderr.decode(errors="replace")
