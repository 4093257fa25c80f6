"""What a roll-out must know of a switch before it changes anything: whether there is work, and the way back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .errors import HotpathError
from .journal import Journal
from .lifecycle import Lifecycle, Proposal, way_back
from .plan import Plan, Request
from .switch import Switch


def is_idle(proposal: Proposal, journal: Journal) -> bool:
    """Whether a call of the switch would write nothing, not even to the journal, and leave nothing pending."""
    record, request = proposal.record, proposal.request
    if not _is_settled(proposal.plan):
        return False
    if record.request is None:
        return not (proposal.undoes and journal.has_leftovers())
    if proposal.undoes and not proposal.plan.keeps_record:
        return False
    return record.applied_at is not None and _without_accept(record.request) == _without_accept(request)


def is_undone(lifecycle: Lifecycle, proposal: Proposal) -> bool:
    """Whether the journal is kept only to tell of what an undo has left, and nothing is switched."""
    request = proposal.record.request
    plan = _plan_of(request, lifecycle, proposal) if request and request.state == "original" else None
    return plan is not None and _is_settled(plan)


def rollback(switch: Switch[Any], lifecycle: Lifecycle, proposal: Proposal) -> list[Request]:
    """The requests, in order, that take the proposal back. Empty where there is no earlier state to ask for."""
    return [] if proposal.plan.one_way else way_back(switch, proposal.request, _in_force(switch, lifecycle, proposal))


def _in_force(switch: Switch[Any], lifecycle: Lifecycle, proposal: Proposal) -> Request | None:
    """The journal's request, if the host runs as it asks. One that is pending or has drifted has proved nothing."""
    record = proposal.record
    if record.request is None or record.request.state == "original":
        return None
    named = {option: list(record.things(option)) for option in switch.cumulative if record.things(option)}
    earlier = replace(record.request, options={**record.request.options, **named})
    plan = _plan_of(earlier, lifecycle, proposal)
    return earlier if plan is not None and _is_settled(plan) else None


def _plan_of(request: Request, lifecycle: Lifecycle, proposal: Proposal) -> Plan | None:
    try:
        return proposal.plan if proposal.request == request else lifecycle.propose(request, proposal.record).plan
    except HotpathError:
        return None


def _is_settled(plan: Plan) -> bool:
    return not (plan.operations or plan.pending or plan.unmet)


def _without_accept(request: Request) -> Request:
    return replace(request, options={**request.options, "accept": []})
