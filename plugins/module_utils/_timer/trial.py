"""A live change under its timer, as our modules see it. A call that only looks needs no more of the timer.

All of it lives under /run, and the journal learns of it only when it is confirmed. So after a revert or a reboot
there is nothing to tidy.
"""

from __future__ import annotations

from .._core import journal
from .._core.host import Host
from .._core.record import Record
from .progress import Phase, Progress, decode

# In a trial's folder. The trial is open while it has its program, and only the service writes the progress.
PROGRAM, PROGRESS, RECORD, NOTES = "timer.pyz", "progress.json", "record.json", "notes.json"
# What the others tell the service: that it may act, why it must revert, and when an alternation flips.
GO, OBJECTION, SCHEDULE = "go", "objection", "schedule.json"
# Under live traffic: when the change is wanted, and when it was made and taken back.
ORDERS, FLIPS = "orders.json", "flips.log"


class Trial:
    def __init__(self, host: Host, switch: str, token: str) -> None:
        self.host, self.switch, self.token = host, switch, token
        self.folder = f"{directory_of(switch)}/{token}"
        self.unit = f"hotpath-revert-{token}.service"
        # For the controller: it lets the timer go ahead, and prints the time and the progress.
        self.command = f"cut -d' ' -f1 /proc/uptime; cd {self.folder} && touch {GO} && cat {PROGRESS}"

    def read(self, name: str) -> str | None:
        return self.host.read(f"{self.folder}/{name}")

    def write(self, name: str, content: str | bytes = "") -> None:
        self.host.write(f"{self.folder}/{name}", content, 0o600)

    @property
    def is_open(self) -> bool:
        return self.host.exists(f"{self.folder}/{PROGRAM}")

    @property
    def progress(self) -> Progress | None:
        """None once it is kept, and where the host knows nothing of it."""
        progress = decode((self.is_open and self.read(PROGRESS)) or self.host.read(ended_of(self.switch)))
        return progress if progress and progress.token == self.token else None

    @property
    def is_live(self) -> bool:
        progress = self.progress
        return progress is not None and progress.phase not in (Phase.ARMED, Phase.ENDED)

    @property
    def record(self) -> Record | None:
        """What the journal will hold once the change is confirmed."""
        text = self.read(RECORD)
        return journal.decode(text, f"{self.folder}/{RECORD}") if text else None

    def object(self, cause: str) -> None:
        """The timer reverts at the controller's next "go". The caller holds the lock."""
        self.host.remove(f"{self.folder}/{GO}")
        self.write(OBJECTION, cause)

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


def uptime(host: Host) -> float:
    return float((host.read("/proc/uptime") or "").split()[0])


def all_trials(host: Host, switch: str) -> list[Trial]:
    return [Trial(host, switch, token) for token in host.names_in(directory_of(switch))]


def live_trial(host: Host, switch: str) -> Trial | None:
    return next((one for one in all_trials(host, switch) if one.is_live), None)


def unconfirmed_record(host: Host, switch: str) -> Record | None:
    live = live_trial(host, switch)
    return live.record if live else None


def take_ended(host: Host, switch: str) -> Progress | None:
    """How the latest trial that was not kept ended. It is told once."""
    progress = decode(host.read(ended_of(switch)))
    host.remove(ended_of(switch))
    return progress
