"""Keeps a tuning's log on the controller."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ....module_utils._core.errors import HostError, HotpathError, Refusal
from ..._ansible.scratch import Scratch
from ..._files import replace
from ..._input.variables import Variables
from . import history, results
from .model import Event, Failed
from .results import Results
from .standing import Standing


class _TakenOver(Refusal):
    pass


@dataclass
class Store:
    """The run goes by its own copy, so that it can put a canary back even when results.json cannot be written."""

    folder: Path
    # Until the run has planned, those of an unfinished tuning, or None.
    results: Results | None = None
    # False in check mode.
    is_written: bool = False

    @classmethod
    def of(cls, variables: Variables) -> Store:
        return cls(Path(variables["hotpath_results_dir"]).expanduser().resolve())

    @property
    def path(self) -> Path:
        return self.folder / "results.json"

    @property
    def begun(self) -> Results:
        if self.results is None:
            raise Refusal(f"{self.path} holds no tuning to go on with. Run tune again.")
        return self.results

    @property
    def standing(self) -> Standing:
        return self.begun.standing

    @property
    def switched(self) -> list[str]:
        """The canaries on which the tuning has, or may have, a step in force."""
        return [name for name, canary in self.standing.canaries.items() if canary.maybe_on] if self.results else []

    def load(self) -> Results | None:
        with reporting():
            return results.load(self.path) if self.path.exists() else None

    def to_resume(self, variables: Variables) -> Results | None:
        earlier = self.load() if variables["hotpath_resume"] else None
        return earlier if earlier and not earlier.standing.finished else None

    def take_over(self, taken: Results) -> None:
        """From now on, a run that wrote here before is refused."""
        with reporting():
            self.folder.mkdir(parents=True, exist_ok=True)
            with locked(self.folder):
                history.keep(self.folder)
                replace(self.path, results.text_of(taken).encode())
        self.results, self.is_written = taken, True
        OF_THIS_RUN.put(self)

    def append(self, *events: Event) -> None:
        """Where the file cannot take them, the tuning has failed."""
        ours = self.begun
        ours.log += events
        try:
            with reporting(), locked(self.folder):
                self._require_ours(ours.run)
                replace(self.path, results.text_of(ours).encode())
        except HotpathError as error:
            if not self.standing.failures or isinstance(error, _TakenOver):
                ours.log.append(Failed(None, None, str(error), halts=isinstance(error, _TakenOver)))
                raise
        finally:
            OF_THIS_RUN.put(self)

    def _require_ours(self, run: str) -> None:
        with self.path.open("rb") as file:
            if run.encode() not in file.read(200):
                raise _TakenOver(f"Another tuning has taken over {self.path}. Give each its own hotpath_results_dir.")


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HostError(f"Could not use the results: {error}. Check hotpath_results_dir.") from error


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # NFS locks no folder. Two runs at once are then told apart a little later.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


OF_THIS_RUN = Scratch[Store]("tuning")
