"""A live change that the host takes back by itself, unless it is confirmed in time.

All of it lives under /run, and the journal learns of it only when it is confirmed. So after a revert or a reboot
there is nothing to tidy. The timer takes the lock that our modules hold, so exactly one of them ends a trial.
"""

from __future__ import annotations

import json
import shlex
import uuid
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from .._core import health_url, journal, lock
from .._core.errors import HostError, Refusal
from .._core.host import Host
from .._core.plan import Run, SetFile, Step
from .._core.record import Record
from .._systemd import units

DIRECTORY = "/run/hotpath-netfilter"
_TIMEOUT_RANGE = (5, 3600)


@dataclass(frozen=True)
class Trial:
    host: Host
    token: str

    @property
    def folder(self) -> str:
        return f"{DIRECTORY}/{self.token}"

    @property
    def unit(self) -> str:
        return f"hotpath-revert-{self.token}.service"

    @property
    def script(self) -> str:
        return f"{self.folder}/revert.sh"

    @property
    def notes(self) -> dict[str, Any] | None:
        """What the confirmation needs; None once a revert has begun."""
        text = self.host.read(f"{self.folder}/notes.json")
        return None if text is None else dict(json.loads(text))

    @property
    def record(self) -> Record | None:
        """What the journal will hold once the change is confirmed; None while there is nothing to revert."""
        path = f"{self.folder}/record.json"
        text = self.host.read(path)
        return journal.decode(text, path) if text and self.host.exists(self.script) else None

    def revert(self) -> None:
        """Do now what the timer would. The caller holds the lock."""
        if self.host.exists(self.script):
            try:
                self.host.run(["sh", self.script])
            except HostError as error:
                raise HostError(
                    f"An unconfirmed change of the firewall could not be reverted: {error} The earlier rules are in "
                    f"{self.folder}. Mend the cause and run this again, or reboot."
                ) from error
        self.close()

    def close(self) -> None:
        """The caller holds the lock, so the timer cannot be in the middle of its work."""
        self.host.remove(self.script)
        # It fails where the unit has ended by itself, which is as good.
        cleaning = 'systemctl stop "$1"; systemctl reset-failed "$1"; rm -rf "$2"'
        self.host.run(["sh", "-c", cleaning, "sh", self.unit, self.folder])
        self.host.remove_directory_if_empty(DIRECTORY)


def open_trials(host: Host) -> list[Trial]:
    return [Trial(host, token) for token in host.names_in(DIRECTORY)]


def open_record(host: Host) -> Record | None:
    return next(filter(None, (one.record for one in open_trials(host))), None)


def check_procedure(host: Host, parameters: Mapping[str, Any]) -> None:
    seconds, (least, most) = parameters["confirm_timeout"], _TIMEOUT_RANGE
    if seconds != 0 and not least <= seconds <= most:
        raise Refusal(f"confirm_timeout must be {least} to {most} seconds, or 0 for no timer.")
    if seconds and not host.has("flock"):
        raise Refusal("flock is not installed, and the timer that reverts a lock-out needs it. Install util-linux.")
    health_url.require_usable((parameters["external_health_url"] or "").strip(), "external_health_url")


def arm(host: Host, seconds: int, revert: Sequence[Step], record: Record, notes: dict[str, Any]) -> Trial:
    trial = Trial(host, uuid.uuid4().hex[:12])
    script, inputs = revert_script(trial.folder, revert)
    files = {**inputs, f"{trial.folder}/record.json": journal.encode(record)}
    files[f"{trial.folder}/notes.json"] = json.dumps(notes)
    # A sleeping service, because a daemon-reload restarts a timer unit's count, and old systemd never removes one.
    timer = timer_script(seconds, trial.script, lock.PATH)
    description = "--description=Reverts a firewall change that is not confirmed"
    try:
        host.make_directory(DIRECTORY, 0o700)
        for path, text in {**files, trial.script: script}.items():
            host.write(path, text, 0o600)
        host.run(["systemd-run", f"--unit={trial.unit}", description, "/bin/sh", "-c", timer])
        if not units.show(host, [trial.unit])[0].active:
            raise HostError(f"{trial.unit} does not run.")
    except HostError as error:
        trial.close()
        raise HostError(f"Nothing was changed, because the timer could not be armed: {error}") from error
    return trial


def timer_script(seconds: int, script: str, lock_path: str) -> str:
    """Tries until the revert works or the trial is closed. Between tries, a run can take the lock."""
    due = shlex.quote(f"test ! -e {script} || exec /bin/sh {script}")
    return f"sleep {seconds}; until flock {lock_path} /bin/sh -c {due}; do sleep 2; done"


def revert_script(folder: str, steps: Sequence[Step]) -> tuple[str, dict[str, str]]:
    """The script, and the files that it reads. It stops at a load that fails, so that it never opens the host."""
    lines = [
        "set -e",
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        f"cd {shlex.quote(folder)}",
        "rm -f notes.json",
    ]
    inputs = {}
    for number, step in enumerate(steps):
        if isinstance(step, Run):
            inputs[f"{folder}/{number}"] = step.stdin or ""
            # Through a pipe, because SELinux may keep iptables from reading our file.
            lines.append(f"cat {number} | {shlex.join(step.argv)}")
        elif isinstance(step, SetFile) and step.after is not None:
            inputs[f"{folder}/{number}"] = step.after
            lines.append(f"cat {number} > {shlex.quote(step.path)}")
        elif isinstance(step, SetFile):
            lines.append(f"rm -f {shlex.quote(step.path)}")
    lines += ["echo The earlier firewall is back.", f"rm -r {shlex.quote(folder)}"]
    return "".join(f"{line}\n" for line in lines), inputs
