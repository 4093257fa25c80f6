"""A tuning's hold on its canary, as our modules read it."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field

from .errors import Refusal
from .host import Host

# Not under /run, since a tuning may reboot the host, and beside the journals, whose folder goes with the last of them.
FOLDER = "/var/lib/hotpath.lease"
PATH = f"{FOLDER}/lease.json"
# The controller renews the first. The second exists once the lease has lapsed, and the third is held while it ends.
TERM, LAPSED, ENDING = f"{FOLDER}/term", f"{FOLDER}/lapsed", f"{FOLDER}/lock"
# Under live traffic: the program that reads the counters, what starts it, and its output.
RECORDER, RECORDER_SCRIPT, RECORDER_LOG = (f"{FOLDER}/counters.{ending}" for ending in ("pyz", "sh", "log"))
WATCH_UNIT, END_UNIT = "hotpath-lease.service", "hotpath-lease-end.service"
WATCH_FILE, END_FILE = f"/etc/systemd/system/{WATCH_UNIT}", f"/etc/systemd/system/{END_UNIT}"
END_COMMAND = "systemctl start hotpath-lease-end"
# tune sets it for all its tasks, so that a step of the user's own may use our roles and modules too.
VARIABLE = "HOTPATH_LEASE"
LOST = (
    "This tuning's lease on the host has lapsed, or someone has ended it, so the host puts back what the tuning had "
    "switched. If a restart or tasks of yours took over three minutes, set hotpath_tasks_seconds to that time."
)


@dataclass(frozen=True)
class Lease:
    # Of one run of tune. A tuning that is resumed has another.
    run: str
    tuning: str
    # For people, and what a controller needs to tell whether that process still lives.
    holder: str
    process: dict[str, str]
    # The switches that are not the tuning's to put back.
    spared: list[str] = field(default_factory=list)
    # By switch, why the host could not put it back.
    faults: dict[str, str] = field(default_factory=dict)

    @property
    def notice(self) -> str:
        return (
            f"tune holds a lease on this host, for {self.holder}. If that run is gone, the same command resumes it, "
            "or else the lease lapses by itself, five minutes after its last load or reboot. To end it now, run "
            f"'{END_COMMAND}' as root on the host. That stops the tuning, puts back what it has switched, and "
            "restarts no service."
        )


def decode(text: str) -> Lease:
    try:
        return Lease(**json.loads(text))
    except (ValueError, TypeError) as error:
        raise Refusal(
            f"The lease {PATH} is damaged ({error}). Make sure that no tuning runs on this host, remove the file, "
            "and run hotpath.linux.restore."
        ) from error


def load(host: Host) -> Lease | None:
    text = host.read(PATH)
    return None if text is None else decode(text)


def save(host: Host, lease: Lease) -> None:
    host.write(PATH, json.dumps(asdict(lease)), 0o600)


def running(host: Host) -> Lease | None:
    return None if host.exists(LAPSED) else load(host)


def lapsed(host: Host) -> Lease | None:
    return load(host) if host.exists(LAPSED) else None


def is_ours(lease: Lease | None) -> bool:
    return lease is not None and lease.run == os.environ.get(VARIABLE)


def notice(host: Host) -> str:
    """Why a change would be refused now; empty if it would not."""
    lease = running(host)
    return lease.notice if lease and not is_ours(lease) else ""


def fault_of(host: Host, switch: str) -> str:
    """Empty unless the host still has to put the switch back."""
    lease = lapsed(host)
    if lease is None or switch not in lease.faults:
        return ""
    return f"A tuning's lease has lapsed, and the host keeps trying to put {switch} back. {lease.faults[switch]}"
