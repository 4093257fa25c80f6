"""Observe, plan, record the undo, apply, observe again: written once for every switch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Mapping

from . import machine, remains
from .errors import HotpathError, Refusal, VerificationError, listed
from .host import Host
from .journal import Journal
from .performer import perform, target_of
from .plan import GenerateFile, Note, Operation, Pending, Plan, Request, SetFile
from .record import Record
from .switch import UNKNOWN, Switch

UNDONE = "The change was undone."
WAY_OUT = "Fix the cause and run this again, or roll back with state=original."


@dataclass(frozen=True)
class Proposal:
    """A plan, with what it was made from."""

    request: Request
    record: Record
    facts: dict[str, Any]
    plan: Plan
    undoes: bool

    @property
    def protects(self) -> bool:
        return self.undoes or self.plan.protects


@dataclass(frozen=True)
class Applied:
    proposal: Proposal
    after: dict[str, Any]
    # The plan for the host as it is afterwards; in a preview, the proposal's own.
    rest: Plan
    # The journal's, afterwards.
    record: Record

    @property
    def plan(self) -> Plan:
        return self.proposal.plan

    @property
    def pending(self) -> Pending:
        return self.rest.pending


class Lifecycle:
    def __init__(
        self,
        switch: Switch[Any],
        host: Host,
        journal: Journal | None = None,
        after: Mapping[str, Request] | None = None,
    ) -> None:
        """`after` holds the requests of other switches that will be in effect by then. Such a plan is only to show."""
        self._after = after or {}
        self.switch = switch
        self.host = host
        self.journal = journal or Journal(host, switch.name)

    def propose(self, request: Request, record: Record | None = None) -> Proposal:
        record = record or self._open_record(request)
        return Proposal(request, record, *self._survey(request, record), self.switch.undoes(request))

    def foresee(self, request: Request, on_trial: Record | None) -> Proposal:
        """A proposal to show, not to carry out. `on_trial` is the record of a change that is not confirmed."""
        if not on_trial:
            return self.propose(request)
        # Only that record knows what the revert will bring back, and the guards must see it.
        proposal = self.propose(request, on_trial)
        proposal.plan.operations.insert(0, Note("revert the unconfirmed change, and plan again"))
        return replace(proposal, record=self.journal.load())

    def preview(self, request: Request, on_trial: Record | None = None) -> Applied:
        proposal = self.foresee(request, on_trial)
        if not proposal.plan.operations:
            _require_met(proposal.plan, proposal.undoes)
        return Applied(proposal, proposal.facts, proposal.plan, proposal.record)

    def converge(self, request: Request) -> Applied:
        proposal = self.propose(request)
        try:
            return self.attempt(proposal)
        except HotpathError as error:
            if not proposal.plan.operations:
                raise
            # No longer a Refusal, which promises that nothing was written.
            kind = VerificationError if isinstance(error, Refusal) else type(error)
            raise kind(f"{error} {self._recover(proposal)}") from error

    def attempt(self, proposal: Proposal) -> Applied:
        """Carries it out, and leaves a failure to the caller."""
        after, rest = self._carry_out(proposal.request, proposal.record, proposal.plan, proposal.facts)
        return Applied(proposal, after, rest, self.journal.load())

    def propose_undo(self, failed: Request, earlier: Record, protects: bool) -> Proposal | None:
        """For a change that failed, where one request leads back to the state before it."""
        back = way_back(self.switch, failed, earlier.request)
        # A protection that has returned must stay.
        if len(back) != 1 or (earlier.exists and (protects or failed == earlier.request)):
            return None
        return self.propose(back[0], self.journal.load())

    def _open_record(self, request: Request) -> Record:
        """The journal's record, less what an undo has finished with since, through a restart or reboot."""
        record = self.journal.load()
        if record.request is None or not self.switch.undoes(record.request) or self.switch.undoes(request):
            return record
        rest = self._survey(record.request, record)[1]
        if rest.operations or rest.keeps_record or rest.unmet:
            return record
        if not rest.pending:
            return Record(directories=record.directories, written=record.written)
        return record.narrowed(self.switch.cumulative, {*rest.pending.restart, *rest.pending.recreate})

    def _survey(self, request: Request, record: Record) -> tuple[dict[str, Any], Plan]:
        nothing_to_undo = request.state == "original" and not record.exists
        try:
            observed = self.switch.observe(self.host, request, record)
        except HotpathError:
            # What we never touched must not stand in the way of restoring the rest.
            if nothing_to_undo:
                remains.require_none(self.switch, self.host, None)
                return dict(UNKNOWN), Plan()
            raise
        if nothing_to_undo:
            remains.require_none(self.switch, self.host, observed)
        expected = self.switch.expecting(observed, self._after)
        plan = Plan() if nothing_to_undo else self.switch.plan(expected, request, record)
        return self.switch.describe(observed), plan

    def _carry_out(
        self, request: Request, record: Record, plan: Plan, facts: dict[str, Any]
    ) -> tuple[dict[str, Any], Plan]:
        if plan.operations or record.exists:
            record = self._apply(request, record, plan)
        if plan.operations:
            # The proof of a change is that the host, observed anew, needs none.
            facts, plan = self._survey(request, record)
            # A plan that knows why it has not arrived may hold another try, for the next run.
            if not plan.unmet:
                require_done(plan.operations)
        # Also without a record: a run that was killed in its first write left a draft of one.
        if self.switch.undoes(request) and not plan.keeps_record:
            self._tidy(record)
            if not (plan.pending or plan.unmet) or not record.exists:
                self.journal.drop()
        _require_met(plan, self.switch.undoes(request))
        return facts, plan

    def _apply(self, request: Request, record: Record, plan: Plan) -> Record:
        written = [target_of(self.host, one) for one in plan.operations if isinstance(one, (SetFile, GenerateFile))]
        directories = [directory for path in written for directory in self.host.missing_parents(path)]
        expecting = replace(
            record.expecting(request, plan, directories),
            written=sorted({*record.written, *written}),
            began_at=record.began_at or self.host.now(),
            machine=record.machine if record.began_at else machine.observe(self.host).for_comparing(),
        )
        if expecting != record:
            self.journal.save(expecting)
        for operation in plan.operations:
            perform(self.host, operation)
        if expecting.applied_at is not None:
            return expecting
        applied = replace(expecting, applied_at=self.host.now())
        self.journal.save(applied)
        return applied

    def _tidy(self, record: Record) -> None:
        for path in record.written:
            self.host.discard_draft(path)
        for directory in sorted(record.directories, reverse=True):
            self.host.remove_directory_if_empty(directory)

    def _recover(self, failed: Proposal) -> str:
        try:
            if not (undo := self.propose_undo(failed.request, failed.record, failed.protects)):
                return WAY_OUT
            self.attempt(undo)
        except HotpathError as error:
            return f"Undoing it failed too: {error} {WAY_OUT}"
        return UNDONE


def way_back(switch: Switch[Any], request: Request, earlier: Request | None) -> list[Request]:
    """The requests, in order, that lead from this one back to the earlier one, or to the host as it was found."""
    # With its names, so that a container which a failed recreation has removed is not forgotten.
    original = Request("original", {name: one for name, one in request.options.items() if name in switch.cumulative})
    # What was added cannot be taken away alone.
    clears = request.state != "original" and (earlier is None or switch.cumulative)
    steps = [step for step in (original if clears else None, earlier) if step]
    risks = [switch.unspent([*step.names("accept"), *request.names("accept")]) for step in steps]
    return [replace(step, options={**step.options, "accept": accept}) for step, accept in zip(steps, risks)]


def require_done(left: list[Operation]) -> None:
    if left:
        undone = listed([operation.purpose for operation in left], "; ")
        raise VerificationError(f"The host does not show the change. These operations had no effect: {undone}.")


def _require_met(plan: Plan, undoes: bool) -> None:
    """What cannot be undone must not keep the rest from its restart. The call after that one fails."""
    if plan.unmet and not (undoes and plan.pending):
        raise VerificationError(" ".join(plan.unmet))
