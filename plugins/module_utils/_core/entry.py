"""Between Ansible and the lifecycle: parameters in, a result out."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from . import lease, procedure, tenancy
from .errors import Refusal
from .host import Host
from .lifecycle import Applied, Lifecycle, Proposal
from .plan import Request
from .response import respond
from .status import blank_fact
from .switch import Switch


def run_switch(module: AnsibleModule, switch: Switch[Any]) -> None:
    respond(module, lambda host: _switch(module, host, switch))


def _switch(module: AnsibleModule, host: Host, switch: Switch[Any]) -> dict[str, Any]:
    request = request_of(module, switch)
    lifecycle = Lifecycle(switch, host)
    if module.check_mode:
        require_no_lease(module, host)
        outcome = lifecycle.preview(request)
    else:
        with tenancy.changing(host, switch.name, request):
            outcome = lifecycle.converge(request)
    for warning in outcome.plan.warnings:
        module.warn(warning)
    return result_of(module, switch, outcome)


def request_of(module: AnsibleModule, switch: Switch[Any]) -> Request:
    require_root(switch)
    procedure.check(switch, module.params)
    return switch.request(module.params)


def require_root(switch: Switch[Any]) -> None:
    if os.geteuid() != 0:
        raise Refusal(f"{switch.name} needs root, in check mode too. Set become: true.")


def require_no_lease(module: AnsibleModule, host: Host) -> None:
    """Check mode changes nothing, so it is only told."""
    if not module.check_mode:
        tenancy.require_free(host)
    elif notice := lease.notice(host):
        module.warn(f"A real run would be refused. {notice}")


def result_of(module: AnsibleModule, switch: Switch[Any], outcome: Applied) -> dict[str, Any]:
    result = {
        **switch.returns,
        **plan_result(module, outcome.proposal),
        "after": outcome.after,
        "pending": asdict(outcome.pending),
    }
    if not module.check_mode:
        # It saves the roles a round trip.
        fact = {**blank_fact(), **outcome.after, "switched": outcome.record.state, "pending": result["pending"]}
        if outcome.record.exists:
            fact.update(drifted=bool(outcome.rest.departures), problems=outcome.rest.departures)
        result["ansible_facts"] = {f"hotpath_{switch.name}": fact}
    return result


def plan_result(module: AnsibleModule, proposal: Proposal) -> dict[str, Any]:
    """The part of the result that is known before the first operation."""
    plan = proposal.plan
    result = {
        "changed": bool(plan.operations),
        "changes": [operation.purpose for operation in plan.operations],
        "before": proposal.facts,
        "gives_up": plan.gives_up,
        "departures": plan.departures,
        **plan.returns,
    }
    if module._diff:
        from .diff import diff_of

        result["diff"] = [diff_of(operation) for operation in plan.operations]
    return result
