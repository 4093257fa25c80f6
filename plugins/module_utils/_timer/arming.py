"""Starts the timer's service, from a copy of our code under /run."""

from __future__ import annotations

import json
import pickle
import shlex
import sys
import time
import uuid
from typing import Any

from .._core import journal
from .._core.errors import HostError, Refusal
from .._core.host import Host
from .._core.lifecycle import Proposal
from .._core.record import Record
from .._core.switch import Switch
from . import packing
from . import service as process
from .service import Job
from .trial import PROGRAM, PROGRESS, Trial, directory_of


def arm_for(
    switch: Switch[Any], host: Host, proposal: Proposal, seconds: int, notes: Any, kind: type[Job] = Job
) -> Trial:
    """For the live operations of the proposal."""
    assert switch.timer
    plan, token = proposal.plan, uuid.uuid4().hex[:12]
    job = kind(
        switch.name, token, plan.operations[: plan.on_trial], seconds, plan.rehearsable, switch.timer.performer()
    )
    return arm(host, job, proposal.record.expecting(proposal.request, plan, []), notes)


def arm(host: Host, job: Job, record: Record, notes: Any) -> Trial:
    """Changes nothing yet. It refuses unless the timer runs, and could revert the operations."""
    trial = Trial(host, job.switch, job.token)
    files: dict[str, str | bytes] = {
        "record.json": journal.encode(record),
        "notes.json": json.dumps(notes),
        "timer.sh": keeper_script(trial.folder, sys.executable),
        PROGRAM: program(job),
    }
    # A service, because a daemon-reload restarts a timer unit's count, and old systemd never removes one.
    service = [f"--unit={trial.unit}", f"--description=Reverts a change of {job.switch} that is not confirmed"]
    service += [f"--setenv={name}={value}" for name, value in packing.environment().items()]
    try:
        host.make_directory(directory_of(job.switch), 0o700)
        for name, content in files.items():
            host.write(f"{trial.folder}/{name}", content, 0o600)
        host.run(["systemd-run", *service, "/bin/sh", f"{trial.folder}/timer.sh"])
        _await_armed(trial)
    except HostError as error:
        trial.close()
        raise Refusal(f"Nothing was changed, because the timer could not be armed. {error}") from error
    return trial


def _await_armed(trial: Trial) -> None:
    deadline = time.monotonic() + process.PATIENCE_SECONDS
    while (progress := trial.progress) is None:
        if time.monotonic() > deadline or not trial.host.exists(f"{trial.folder}/{PROGRAM}"):
            raise HostError(f"The timer did not start; 'journalctl -u {trial.unit}' says why.")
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
    return packing.program(process.main, "pickle.loads(__loader__.get_data('job'))", job=pickle.dumps(job))
