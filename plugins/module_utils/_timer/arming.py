"""Starts the timer's service, from a copy of our code under /run."""

from __future__ import annotations

import json
import shlex
import sys
import time
import uuid
from dataclasses import asdict
from typing import Callable

from .._core import journal
from .._core.errors import HostError, Refusal
from .._core.lifecycle import Lifecycle, Proposal
from . import standalone
from .machine import PATIENCE_SECONDS
from .messages import Notes
from .progress import Phase
from .service import Job, Service
from .trial import NOTES, PROGRAM, PROGRESS, RECORD, Trial, directory_of


def arm(
    lifecycle: Lifecycle, proposal: Proposal, seconds: int, notes: Notes, service: type[Service] = Service
) -> Trial:
    """Changes nothing yet. It refuses unless the timer runs, and could revert the proposal's live operations."""
    switch, host = lifecycle.switch, lifecycle.host
    plan, trial = proposal.plan, Trial(host, switch.name, uuid.uuid4().hex[:12])
    job = Job(switch.name, trial.token, plan.live, seconds, plan.rehearsable, switch.trials.performer(), service)
    # A service, because a daemon-reload restarts a timer unit's count, and old systemd never removes one.
    options = [f"--unit={trial.unit}", f"--description=Reverts a change of {switch.name} that is not confirmed"]
    options += [f"--setenv={variable}" for variable in standalone.environment()]
    try:
        host.make_directory(directory_of(switch.name), 0o700)
        trial.write(RECORD, journal.encode(proposal.record.expecting(proposal.request, plan, [])))
        trial.write(NOTES, json.dumps(asdict(notes)))
        trial.write("timer.sh", keeper_script(trial.folder, sys.executable))
        trial.write(PROGRAM, standalone.program(job))
        host.run(["systemd-run", *options, "/bin/sh", f"{trial.folder}/timer.sh"])
        wait_until(lambda: bool(trial.progress) or not trial.is_open, PATIENCE_SECONDS)
        if (progress := trial.progress) is None:
            raise HostError(f"The timer did not start; 'journalctl -u {trial.unit}' says why.")
        if progress.phase is not Phase.ARMED:
            raise HostError(progress.cause)
    except HostError as error:
        trial.close()
        raise Refusal(f"Nothing was changed, because the timer could not be armed. {error}") from error
    return trial


def wait_until(is_over: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not is_over():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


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
