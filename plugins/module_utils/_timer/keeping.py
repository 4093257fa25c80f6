"""Takes a live change off its trial: into the journal, or back."""

from __future__ import annotations

from dataclasses import replace

from .._core.errors import HotpathError, Refusal, VerificationError
from .._core.lifecycle import Lifecycle, Proposal, require_done
from . import machine
from .messages import Connection
from .progress import Phase
from .trial import OBJECTION, Trial, uptime


def keep(lifecycle: Lifecycle, one: Trial, connection: Connection, fault: str | None = None) -> Proposal | None:
    """Returns what is left to do. Where the change cannot be kept, the timer is told why. The caller holds the lock."""
    switch, progress = lifecycle.switch, one.progress
    if progress is None or progress.phase is not Phase.CHANGED or one.read(OBJECTION) is not None:
        return None
    try:
        record, objection = one.record, machine.against_keeping(progress, uptime(one.host), connection) or fault
        if objection or record is None or record.request is None:
            raise VerificationError(objection)
        try:
            # What the user gave up was there before the change. Whatever is in the way now has come since.
            rest = lifecycle.propose(switch.without_spent_risks(record.request), record)
        except Refusal as error:
            raise VerificationError(
                f"Someone changed the {switch.trials.subject} while this run was changing it. Run this again."
            ) from error
        require_done(rest.plan.live)
        # The journal has the old rules before the trial's copy of them goes.
        lifecycle.journal.save(rest.record)
        one.close()
    except HotpathError as error:
        one.object(str(error))
        return None
    return replace(rest, facts={**rest.facts, "unconfirmed": False})
