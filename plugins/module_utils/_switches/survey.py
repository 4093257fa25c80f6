"""What the controller must know before it changes a host: the plans of all switches, in one call."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any, Mapping, Sequence

from ansible.module_utils.basic import AnsibleModule

from .._core import entry, lease, machine, status
from .._core.errors import HotpathError, Refusal
from .._core.host import Host
from .._core.journal import Journal
from .._core.lifecycle import Applied, Lifecycle, Proposal, way_back
from .._core.plan import Pending, Plan, Request
from .._core.switch import Switch
from .._system.containers import register
from .._system.containers.model import FILES_RISK
from .._timer import trial
from .order import Requests, awaited
from .register import SWITCHES


def answer(module: AnsibleModule, host: Host, job: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A run is refused under a lease even if it has nothing to change, since the tuning soon would."""
    if job == "restart":
        return {"refusals": objections_to(host, **arguments)}
    entry.require_no_lease(module, host)
    if job == "journalled":
        return journalled(module, host, **arguments)
    return (roll_out if job == "roll_out" else plan)(module, host, **arguments)


def objections_to(host: Host, services: Sequence[str], accept: Sequence[str]) -> dict[str, str]:
    """By each of these services whose restart would do harm that is not accepted, the reason."""
    found = register.objections_to(host, services, accept)
    if not Request("", {"accept": accept}).accepts(FILES_RISK) and (replaced := register.replaced_by(host, services)):
        from .._system.containers.recreation import weighing

        found.update(weighing.weigh_restarts(host, replaced))
    return found


def plan(module: AnsibleModule, host: Host, wanted: Requests, earlier: Requests) -> dict[str, Any]:
    """By switch, its module's parameters, which the controller has checked. `earlier` will be in effect by then."""
    plans, refusals, every = {}, {}, {**earlier, **wanted}
    for name, parameters in wanted.items():
        after = {other: SWITCHES[other].request(every[other]) for other in awaited(name, every)}
        try:
            plans[name] = _plan(module, host, SWITCHES[name], parameters, after)
        except HotpathError as error:
            refusals[name] = str(error)
    about = {"machine": asdict(machine.observe(host)), "boot_id": host.now().boot_id}
    left = {"drained": host.exists(machine.DRAINED), "was_recreating": bool(register.left_recreating(host))}
    return {**about, **left, "plans": plans, "refusals": refusals}


def journalled(module: AnsibleModule, host: Host, switches: Sequence[str]) -> dict[str, Any]:
    """What a call of each of these switches would return, if it repeated the request in its journal."""
    results = {}
    for switch in (SWITCHES[name] for name in switches):
        lifecycle = Lifecycle(switch, host.for_looking())
        if request := lifecycle.journal.load().request:
            results[switch.name] = _returned(module, switch, lifecycle.propose(request))
    return {"returned": results}


def roll_out(module: AnsibleModule, host: Host, wanted: Requests, earlier: Requests) -> dict[str, Any]:
    """The plans, and the drift of every switch, also of those that are refused or not wanted."""
    planned, drift, others = plan(module, host, wanted, earlier), {}, {}
    for name, switch in SWITCHES.items():
        if Journal(host, name).exists and not _is_proven(planned["plans"].get(name)):
            found = status.condition_of(switch, host, Request("observed"))
            if found.request and name not in wanted:
                others[name] = {"state": found.request.state, "pending": found.fact["pending"]}
            if found.request and found.fact["drifted"]:
                drift[name] = {
                    "summary": found.fact["summary"],
                    "problems": found.fact["problems"],
                    "lost": found.lost,
                    "request": _parameters(switch, found.request),
                }
    unconfirmed = [name for name, switch in SWITCHES.items() if switch.timer and trial.live_trial(host, name)]
    return {**planned, "drift": drift, "unconfirmed": unconfirmed, "others": others}


def _is_proven(planned: Mapping[str, Any] | None) -> bool:
    return bool(planned and planned["idle"] and not planned["returned"]["departures"])


def _plan(
    module: AnsibleModule, host: Host, switch: Switch[Any], parameters: Mapping[str, Any], after: Mapping[str, Request]
) -> dict[str, Any]:
    entry.require_root(switch)
    lifecycle = Lifecycle(switch, host, after=after)
    request = switch.request(parameters)
    try:
        proposal = lifecycle.foresee(request, trial.unconfirmed_record(host, switch.name))
    except Refusal as refusal:
        if files := _against_recreating(host, Plan(pending=Pending(recreate=list(refusal.recreating))), request):
            raise Refusal(f"{refusal} {files}") from refusal
        raise
    # A real undo still has its journal to tidy before it fails.
    if proposal.plan.unmet and not proposal.plan.operations and (module.check_mode or not proposal.undoes):
        raise Refusal(" ".join(proposal.plan.unmet))
    # Its planner knows nothing of what a service that the user has named takes down with it.
    restarts = proposal.plan.pending.restart if proposal.plan.operations and not proposal.protects else []
    if objections := objections_to(host, restarts, proposal.request.names("accept")):
        raise Refusal(next(iter(objections.values())))
    against_recreating = _against_recreating(host, proposal.plan, proposal.request)
    # Only a call takes over a switch that the host still tries to put back.
    idle, record = is_idle(proposal, lifecycle.journal) and not lease.fault_of(host, switch.name), proposal.record
    return {
        "idle": idle,
        "undoes": proposal.undoes,
        "protects": proposal.protects,
        "only_tidies": proposal.plan.only_tidies and not proposal.plan.pending,
        "can_flip": proposal.plan.can_flip,
        "flips_in_service": bool(proposal.plan.flips_in_service),
        "forgets_connections": proposal.plan.forgets_connections,
        "against_recreating": against_recreating,
        "against_waiting": proposal.plan.against_waiting,
        "returned": _returned(module, switch, proposal),
        "cautions": proposal.plan.warnings,
        "way_back": [
            {**_parameters(switch, one), "accept": one.names("accept")}
            for one in ([] if idle else rollback(lifecycle, proposal))
        ],
        "journalled": None
        if not record.request or is_undone(lifecycle, proposal)
        else {
            "state": record.request.state,
            "tuning": record.request.tuning,
            "applied_at": record.applied_at and asdict(record.applied_at),
        },
    }


def _against_recreating(host: Host, planned: Plan, request: Request) -> str:
    if not planned.pending.recreate:
        return ""
    from .._system.containers.recreation import weighing

    return weighing.weigh_files(host, planned, request)


def _returned(module: AnsibleModule, switch: Switch[Any], proposal: Proposal) -> dict[str, Any]:
    return entry.result_of(module, switch, Applied(proposal, proposal.facts, proposal.plan, proposal.record))


def _parameters(switch: Switch[Any], request: Request) -> dict[str, Any]:
    """Its state, and every option but the accepted risks."""
    return {"state": request.state, **switch.all_options(request.options)}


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


def rollback(lifecycle: Lifecycle, proposal: Proposal) -> list[Request]:
    """The requests, in order, that take the proposal back. Empty where there is no earlier state to ask for."""
    if proposal.plan.one_way:
        return []
    return way_back(lifecycle.switch, proposal.request, _in_force(lifecycle, proposal))


def _in_force(lifecycle: Lifecycle, proposal: Proposal) -> Request | None:
    """The journal's request, if the host runs as it asks. One that is pending or has drifted has proved nothing."""
    record, switch = proposal.record, lifecycle.switch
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
