"""A live change under its timer, as our modules see it.

All of it lives under /run, and the journal learns of it only when it is confirmed. So after a revert or a reboot
there is nothing to tidy.
"""

from __future__ import annotations

import io
import json
import os
import pickle
import shlex
import sys
import time
import uuid
import zipfile
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..._core import health_url, journal
from ..._core.errors import HostError, Refusal
from ..._core.host import Host
from ..._core.plan import Step
from ..._core.record import Record
from . import timer
from .timer import DIRECTORY, ENDED, GO, OBJECTION, PROGRAM, PROGRESS, Job, Progress

_TIMEOUT_RANGE = (5, 3600)
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What an interpreter outside the usual places may need in order to start.
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME")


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
    def progress(self) -> Progress | None:
        """None once it is kept, and where the host knows nothing of it."""
        running = self.host.exists(f"{self.folder}/{PROGRAM}")
        progress = timer.read_progress(self.host, f"{self.folder}/{PROGRESS}") if running else None
        progress = progress or timer.read_progress(self.host, ENDED)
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
        self.host.remove_directory_if_empty(DIRECTORY)


def all_trials(host: Host) -> list[Trial]:
    return [Trial(host, token) for token in host.names_in(DIRECTORY)]


def live_trial(host: Host) -> Trial | None:
    return next((one for one in all_trials(host) if one.is_live), None)


def live_record(host: Host) -> Record | None:
    one = live_trial(host)
    return one.record if one else None


def take_ended(host: Host) -> Progress | None:
    """How the latest trial that was not kept ended. It is told once."""
    progress = timer.read_progress(host, ENDED)
    host.remove(ENDED)
    return progress


def check_procedure(host: Host, parameters: Mapping[str, Any]) -> None:
    seconds, (least, most) = parameters["confirm_timeout"], _TIMEOUT_RANGE
    if seconds != 0 and not least <= seconds <= most:
        raise Refusal(f"confirm_timeout must be {least} to {most} seconds, or 0 for no timer.")
    health_url.require_usable((parameters["external_health_url"] or "").strip(), "external_health_url")


def arm(host: Host, steps: Sequence[Step], seconds: int, rehearse: bool, record: Record, notes: Any) -> Trial:
    """Changes nothing yet. It refuses unless the timer runs, and could revert the steps."""
    trial = Trial(host, uuid.uuid4().hex[:12])
    files: dict[str, str | bytes] = {
        "record.json": journal.encode(record),
        "notes.json": json.dumps(notes),
        "timer.sh": keeper_script(trial.folder, sys.executable),
        PROGRAM: program(Job(trial.token, steps, seconds, rehearse)),
    }
    # A service, because a daemon-reload restarts a timer unit's count, and old systemd never removes one.
    service = [f"--unit={trial.unit}", "--description=Reverts a firewall change that is not confirmed"]
    service += [f"--setenv=PATH={os.environ.get('PATH') or '/bin'}:{_SYSTEM_PATH}"]
    service += [f"--setenv={name}={os.environ[name]}" for name in _INHERITED if name in os.environ]
    try:
        host.make_directory(DIRECTORY, 0o700)
        for name, content in files.items():
            host.write(f"{trial.folder}/{name}", content, 0o600)
        host.run(["systemd-run", *service, "/bin/sh", f"{trial.folder}/timer.sh"])
        _await_armed(trial)
    except HostError as error:
        trial.close()
        raise Refusal(f"Nothing was changed, because the timer could not be armed. {error}") from error
    return trial


def _await_armed(trial: Trial) -> None:
    deadline = time.monotonic() + timer.PATIENCE_SECONDS
    while (progress := trial.progress) is None:
        if time.monotonic() > deadline or not trial.host.exists(f"{trial.folder}/{PROGRAM}"):
            raise HostError(f"It did not start; 'journalctl -u {trial.unit}' says why.")
        time.sleep(0.02)
    if progress.phase != "armed":
        raise HostError(progress.cause)


def keeper_script(folder: str, python: str) -> str:
    """Starts the timer again until it ends well. Between tries, a run can take the lock."""
    return f"""cd {shlex.quote(folder)} || exit
echo -1000 2>/dev/null > /proc/self/oom_score_adj
until {shlex.quote(python)} -S {PROGRAM}; do
    test -e {PROGRESS} || rm -f {PROGRAM}
    sleep 2
    test -e {PROGRAM} || break
done
"""


def program(job: Job) -> bytes:
    """The timer with its job, as an archive that Python runs. Ansible removes its own copy of our code at once."""
    package = __name__.rsplit(".", 3)[0]
    start = f"import pickle, sys, {timer.__name__} as timer\n"
    start += "sys.exit(timer.main(pickle.loads(__loader__.get_data('job'))))\n"
    files: dict[str, str | bytes] = {"__main__.py": start, "job": pickle.dumps(job)}
    for name, module in list(sys.modules.items()):
        if f"{package}.".startswith(f"{name}.") or name.startswith(f"{package}."):
            path, loader = name.replace(".", "/"), getattr(module, "__loader__", None)
            is_package = hasattr(module, "__path__")
            files[f"{path}/__init__.py" if is_package else f"{path}.py"] = (
                "" if is_package else loader.get_source(name)  # type: ignore[union-attr]
            )
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for path, content in files.items():
            writer.writestr(zipfile.ZipInfo(path), content)
    return archive.getvalue()
