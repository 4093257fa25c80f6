"""The process that makes a live change, and reverts it unless it is confirmed in time. machine.py tells it when.

It runs as a service of its own, so it depends on no connection. It changes the host only after the controller has
said "go", when no answer is on its way that the change could cut off. It is started again whenever it dies or fails,
and goes on from its progress file.
"""

from __future__ import annotations

import json
import math
import shutil
import sys
import time
from dataclasses import asdict, dataclass
from typing import Any, Callable, Sequence

from .._core import lock
from .._core.errors import HotpathError
from .._core.host import Host
from .._core.performer import Interference, Performer
from .._core.plan import Operation
from . import machine
from .progress import Phase, Progress, decode
from .standalone import Programs
from .trial import GO, OBJECTION, PROGRESS, Trial, directory_of, ended_of, uptime


@dataclass(frozen=True)
class Job:
    switch: str
    token: str
    operations: Sequence[Operation]
    # 0 for no timer.
    seconds: int
    rehearse: bool
    performer: type[Performer]
    service: type[Service]

    def __call__(self) -> int:
        return self.service(Host(Programs()), self).run()


class Service:
    ON_GO = Phase.CHANGING

    def __init__(self, host: Host, job: Job) -> None:
        self._host, self._job = host, job
        self._trial = Trial(host, job.switch, job.token)
        self._performer = job.performer(host, self._trial.folder)
        self._sight = machine.Sight(0, False, None, 0)
        self._progress = decode(self._trial.read(PROGRESS)) or self._arm()

    def run(self) -> int:
        while self.turn():
            time.sleep(0.02)
        return int(self._progress.phase is Phase.STUCK)

    def turn(self) -> bool:
        """Does what is due. Returns whether this process has more to do."""
        if self._decide():
            self._locked(self._act)
        return self._trial.is_open and not self._progress.phase.has_outcome

    def _arm(self) -> Progress:
        try:
            for operation in self._job.operations:
                self._performer.prepare_undo(operation, self._job.rehearse)
            first = Progress(self._job.token, Phase.ARMED, due=uptime(self._host) + machine.PATIENCE_SECONDS)
        except HotpathError as error:
            first = Progress(
                self._job.token, Phase.REVERTING, cause=f"The change could not have been reverted: {error}"
            )
        self._save(first)
        return first

    def _decide(self) -> Progress | None:
        objection, go, now = self._trial.read(OBJECTION), self._trial.read(GO) is not None, uptime(self._host)
        is_steady = (go, objection) == (self._sight.go, self._sight.objection)
        self._sight = machine.Sight(now, go, objection, self._sight.since if is_steady else now)
        return machine.decide(self._progress, self._sight, self._job.seconds, self.ON_GO)

    def _locked(self, work: Callable[[], object]) -> None:
        """Our modules hold the same lock, so a trial is either kept by one of them or reverted here."""
        with lock.exclusive(patience=math.inf):
            if self._trial.is_open:
                work()

    def _act(self) -> None:
        # Anew, since the lock may have been long in coming.
        if not (decided := self._decide()):
            return
        self._save(decided)
        if self._progress.phase is Phase.CHANGING and self._perform():
            self._note(Phase.CHANGED, changed_at=uptime(self._host))
        if self._progress.phase in (Phase.REVERTING, Phase.STUCK) and self._undo():
            self._save(machine.moved(self._progress, Phase.ENDED))
            _log(self._progress.cause, "The change was undone.", *self._progress.remarks)
            shutil.rmtree(self._trial.folder)
            self._host.remove_directory_if_empty(directory_of(self._job.switch))

    def _perform(self) -> bool:
        for number, operation in enumerate(self._job.operations):
            self._note(begun=number + 1, went=True)
            try:
                self._performer.perform(operation)
            except HotpathError as error:
                # What someone else has changed is theirs, and was not touched.
                self._note(Phase.REVERTING, cause=str(error), begun=number + (not isinstance(error, Interference)))
                return False
        if self._performer.remarks:
            self._note(remarks=self._performer.remarks)
        return True

    def _undo(self) -> bool:
        while begun := self._progress.begun:
            try:
                remarks = self._performer.undo(self._job.operations[begun - 1])
            except HotpathError as error:
                # It must not go on: each later operation removes rules that the failed one was to replace.
                self._note(Phase.STUCK, fault=str(error), cause=self._progress.cause or "A flip failed.")
                _log(f"The revert failed, and is tried again: {error}")
                return False
            self._note(begun=begun - 1, remarks=self._progress.remarks + remarks)
        return True

    def _note(self, phase: Phase | None = None, **changes: Any) -> None:
        self._save(machine.moved(self._progress, phase or self._progress.phase, **changes))

    def _save(self, progress: Progress) -> None:
        self._progress = progress
        path = ended_of(self._job.switch) if progress.phase is Phase.ENDED else f"{self._trial.folder}/{PROGRESS}"
        try:
            self._host.write(path, json.dumps(asdict(progress)), 0o600)
        except HotpathError:
            # A full /run must not hold a revert up.
            if not progress.cause:
                raise


def _log(*sentences: str) -> None:
    """To the unit's journal."""
    sys.stdout.write(f"{' '.join(sentences)}\n")
    sys.stdout.flush()
