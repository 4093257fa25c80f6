"""Takes a live change off its trial, and into the journal."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .._core.errors import Refusal, VerificationError, listed
from .._core.journal import Journal
from .._core.lifecycle import Lifecycle, Proposal
from .._core.switch import Switch
from .trial import Trial


def keep(switch: Switch[Any], one: Trial, objection: str | None = None) -> Proposal:
    """Journals the live change and stops its timer. Returns what is left to do. The caller holds the lock."""
    assert switch.timer
    record, journal = one.record, Journal(one.host, switch.name)
    if objection or record is None or record.request is None:
        raise VerificationError(objection)
    # What the user gave up was there before the change. Whatever is in the way now has come since.
    request = switch.without_spent_risks(record.request)
    try:
        rest = Lifecycle(switch, one.host, journal).propose(request, record)
    except Refusal as error:
        raise VerificationError(
            f"Someone changed the {switch.timer.subject} while this run was changing it. Run this again."
        ) from error
    if left := live_operations(rest):
        raise VerificationError(
            f"The host does not show the change. These operations had no effect: {listed(left, '; ')}."
        )
    # The journal has the old rules before the trial's copy of them goes.
    journal.save(rest.record)
    one.close()
    return replace(rest, facts={**rest.facts, "unconfirmed": False})


def live_operations(proposal: Proposal) -> list[str]:
    return [operation.purpose for operation in proposal.plan.operations[: proposal.plan.on_trial]]
