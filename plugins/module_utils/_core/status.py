"""A switch's fact: what the host shows, how that stands to the journal, and what inspect names as a gain."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Iterator, Mapping

from . import lease
from .errors import HotpathError
from .host import Host
from .journal import Journal
from .plan import Pending, Plan, Request
from .record import Record
from .switch import UNKNOWN, Switch

_LEFT_BY_A_TUNING = (
    "A tuning switched it only to measure it, and it is not back before what is pending is done. "
    "hotpath.linux.restore does that, where you allow it."
)


def blank_fact() -> dict[str, Any]:
    return {**UNKNOWN, "switched": None, "pending": asdict(Pending()), "drifted": False, "problems": []}


@dataclass(frozen=True)
class Gain(Request):
    """A state that the facts suggest, and that the host can take."""

    exposes: list[str] = field(default_factory=list)
    # The options of each request that excludes the others, with this one's first.
    candidates: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Condition:
    fact: dict[str, Any]
    # The journal's.
    request: Request | None = None
    # Whether the protection that the journal's state should give is gone.
    lost: bool = False
    # Why the request that was tried out would be refused.
    refusal: HotpathError | None = None
    # What could make the host faster.
    gain: Gain | None = None
    # None where it could not be read.
    observed: Any = None
    record: Record = field(default_factory=Record)


def _departs(plan: Plan) -> bool:
    return bool(plan.operations or plan.unmet or plan.departures)


def condition_of(
    switch: Switch[Any], host: Host, request: Request, gains: Mapping[str, Request] | None = None
) -> Condition:
    """Given the gains found so far, a switch that costs time has the request tried out, and its own gain sought."""
    status, host = Condition(blank_fact()), host.for_looking()
    fact = status.fact
    try:
        record = Journal(host, switch.name).load()
        fact["switched"], status.request = record.state, record.request
        status.record = record
        if fault := lease.fault_of(host, switch.name):
            fact.update(drifted=True, problems=[fault])
    except HotpathError as error:
        record = status.record = Record()
        fact.update(switched="unknown", problems=[str(error)])
    try:
        observed = switch.observe(host, request, record)
        fact.update(switch.describe(observed))
        if record.request is not None:
            status.lost = bool(switch.lost and switch.lost(observed, record))
            # What a run was once allowed to discard does not cover what has come since.
            plan = switch.plan(observed, switch.without_spent_risks(record.request), record)
            fact.update(pending=asdict(plan.pending), drifted=fact["drifted"] or _departs(plan))
            fact["problems"] += [*plan.unmet, *plan.departures]
            if plan.pending and record.request.tuning and switch.undoes(record.request):
                fact.update(drifted=True, problems=[*fact["problems"], _LEFT_BY_A_TUNING])
    except HotpathError as error:
        # A host that is in the journal's state gives a plan without operations, and never an error.
        fact["drifted"] = record.exists
        fact["problems"].append(str(error))
        return status
    status.observed = observed
    if gains is not None and fact["costs_time"] and fact["switched"] != "unknown":
        status.gain = find_gain(switch, host, status, request, gains)
        try:
            # Where the gain names what the request leaves out, a refusal would only say so again.
            if not (status.gain and added_options(switch, request, status.gain)):
                switch.plan(switch.expecting(observed, gains), request, record)
        except HotpathError as error:
            status.refusal = error
    return status


def find_gain(
    switch: Switch[Any], host: Host, found: Condition, asked: Request, ahead: Mapping[str, Request]
) -> Gain | None:
    """Its `accept` has the risks that the user has yet to accept. `ahead` has the gains of earlier switches."""
    gains = _gains(switch, host, found, asked, ahead)
    place, first = next(gains, (0, None))
    if not (first and place and switch.offers_candidates and (rivals := [gain for dummy, gain in gains])):
        return first
    risks = list(dict.fromkeys(risk for one in (first, *rivals) for risk in one.names("accept")))
    candidates = [added_options(switch, asked, one) for one in (first, *rivals)]
    return replace(first, options={**first.options, "accept": risks}, candidates=candidates)


def _gains(
    switch: Switch[Any], host: Host, found: Condition, asked: Request, ahead: Mapping[str, Request]
) -> Iterator[tuple[int, Gain]]:
    """Each with its place among the suggestions."""
    suggestions = switch.suggest(found.observed, asked) if switch.suggest else [Request(switch.fast_state)]
    for place, suggested in enumerate(suggestions):
        try:
            risks, plan = try_out(switch, host, found, asked, suggested, ahead)
        except HotpathError:
            continue
        if plan.operations or plan.pending:
            options = {**completed(asked, suggested).options, "accept": risks}
            yield place, Gain(state=suggested.state, options=options, exposes=plan.exposes)


def completed(asked: Request, suggested: Request) -> Request:
    own = asked.options if asked.state == suggested.state else {}
    return Request(suggested.state, {**own, **suggested.options, "accept": asked.names("accept")})


def try_out(
    switch: Switch[Any], host: Host, found: Condition, asked: Request, suggested: Request, ahead: Mapping[str, Request]
) -> tuple[list[str], Plan]:
    """The risks that the user has yet to accept, and the plan once they are. Raises any other refusal."""
    request = completed(asked, suggested)
    names_more = added_options(switch, asked, request)
    seen = switch.expecting(switch.observe(host, request, found.record) if names_more else found.observed, ahead)
    risks, plan = _risks(switch, seen, request, found.record, suggested.names("accept"))
    return [risk for risk in risks if not asked.accepts(risk)], plan


def added_options(switch: Switch[Any], asked: Request, gain: Request) -> dict[str, Any]:
    return {
        name: one for name, one in gain.options.items() if name in switch.options and one != asked.options.get(name)
    }


def _risks(
    switch: Switch[Any], observed: Any, request: Request, record: Record, risks: list[str]
) -> tuple[list[str], Plan]:
    """All that stand in the way, and the plan once they are accepted."""
    accepting = replace(request, options={**request.options, "accept": [*request.names("accept"), *risks]})
    try:
        plan = switch.plan(observed, accepting, record)
    except HotpathError as error:
        risk = getattr(error, "risk", None)
        if not risk or accepting.accepts(risk):
            raise
        return _risks(switch, observed, request, record, [*risks, risk])
    return risks, plan
