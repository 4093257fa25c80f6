"""A live change under its timer, as our modules see it.

All of it lives under /run, and the journal learns of it only when it is confirmed. So after a revert or a reboot
there is nothing to tidy.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from .._core import journal
from .._core.host import Host
from .._core.record import Record

# In a trial's folder. The controller makes GO; a module writes to OBJECTION why the change must be reverted.
PROGRAM, PROGRESS, GO, OBJECTION = "timer.pyz", "progress.json", "go", "objection"
SCHEDULE = "schedule.json"


@dataclass(frozen=True)
class Schedule:
    """The slices of an alternation, which the controller writes for the server and hands to each client."""

    # Of the first slice, in seconds since 1970.
    start_at: float
    period: float
    # A slice's load runs uncounted for the first, and counted for the second.
    settle: float
    seconds: float
    # A flip begins so long before its slice, and must be over at the margin.
    lead: float
    margin: float
    # For each slice, 1 with the change and 0 without.
    sides: str


@dataclass
class TrialState:
    token: str
    # In order: armed, changing, changed, reverting, ended. While a revert fails, it is stuck.
    # An alternation goes on from changed to resting and back, is ready for its schedule, and is finished.
    phase: str = "armed"
    # The operations that a revert must undo.
    begun: int = 0
    # As in /proc/uptime. The first is None without a timer.
    due: float | None = None
    changed_at: float | None = None
    # Why the change is reverted, why that fails, and what others changed meanwhile.
    cause: str = ""
    fault: str = ""
    remarks: list[str] = field(default_factory=list)
    # Whether anything was touched at all.
    went: bool = False
    # Of an alternation: how long a flip takes, and for each slice the CPU's counters, or None if its flip was late.
    flip_seconds: float = 0
    slices: list[list[str] | None] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    host: Host
    switch: str
    token: str

    @property
    def folder(self) -> str:
        return f"{directory_of(self.switch)}/{self.token}"

    @property
    def unit(self) -> str:
        return f"hotpath-revert-{self.token}.service"

    @property
    def progress(self) -> TrialState | None:
        """None once it is kept, and where the host knows nothing of it."""
        running = self.host.exists(f"{self.folder}/{PROGRAM}")
        progress = read_progress(self.host, f"{self.folder}/{PROGRESS}") if running else None
        progress = progress or read_progress(self.host, ended_of(self.switch))
        return progress if progress and progress.token == self.token else None

    @property
    def is_live(self) -> bool:
        progress = self.progress
        return self.is_of_first_release or (progress is not None and progress.phase not in ("armed", "ended"))

    @property
    def is_of_first_release(self) -> bool:
        """Its timer is a shell script, which only waits."""
        return self.host.exists(f"{self.folder}/revert.sh")

    @property
    def notes(self) -> dict[str, Any]:
        """What the confirmation needs; empty once the trial has ended."""
        return dict(json.loads(self.host.read(f"{self.folder}/notes.json") or "{}"))

    @property
    def record(self) -> Record | None:
        """What the journal will hold once the change is confirmed."""
        path = f"{self.folder}/record.json"
        text = self.host.read(path)
        return journal.decode(text, path) if text else None

    @property
    def command(self) -> str:
        """For the controller: it lets the timer go ahead, and prints the time and the progress in one line."""
        return f"cut -d' ' -f1 /proc/uptime; cd {self.folder} && touch {GO} && cat {PROGRESS}"

    def object(self, cause: str) -> None:
        """The timer reverts at the controller's next "go". The caller holds the lock."""
        self.host.remove(f"{self.folder}/{GO}")
        self.host.write(f"{self.folder}/{OBJECTION}", cause, 0o600)

    def close(self) -> None:
        """The caller holds the lock, so the timer cannot be in the middle of its work."""
        self.host.remove(f"{self.folder}/{PROGRAM}")
        # It fails where the unit has ended by itself, which is as good.
        cleaning = 'systemctl stop "$1"; systemctl reset-failed "$1"; rm -rf "$2"'
        self.host.run(["sh", "-c", cleaning, "sh", self.unit, self.folder])
        self.host.remove_directory_if_empty(directory_of(self.switch))


def directory_of(switch: str) -> str:
    return f"/run/hotpath-{switch}"


def ended_of(switch: str) -> str:
    """The last progress of the latest trial that was not kept."""
    return f"{directory_of(switch)}.ended"


def read_progress(host: Host, path: str) -> TrialState | None:
    text = host.read(path)
    return TrialState(**json.loads(text)) if text else None


def uptime(host: Host) -> float:
    return float((host.read("/proc/uptime") or "").split()[0])


def all_trials(host: Host, switch: str) -> list[Trial]:
    return [Trial(host, switch, token) for token in host.names_in(directory_of(switch))]


def live_trial(host: Host, switch: str) -> Trial | None:
    return next((one for one in all_trials(host, switch) if one.is_live), None)


def unconfirmed_record(host: Host, switch: str) -> Record | None:
    live = live_trial(host, switch)
    return live.record if live else None


def take_ended(host: Host, switch: str) -> TrialState | None:
    """How the latest trial that was not kept ended. It is told once."""
    progress = read_progress(host, ended_of(switch))
    host.remove(ended_of(switch))
    return progress
