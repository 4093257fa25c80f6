"""Answers for every switch at once, because each call costs a round trip to each host."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any, Mapping

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ._core import entry, machine, status, survey
from ._core.errors import HotpathError, Refusal
from ._core.host import Host
from ._core.journal import Journal
from ._core.lifecycle import Lifecycle, Outcome
from ._core.plan import Request
from ._core.switch import Switch
from ._switches import SWITCHES

# It stands from just before a host is drained until it is back in service.
DRAINED = "/var/lib/hotpath.drained"


def inspect(host: Host, wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    facts, refusals = {}, {}
    for name, parameters in wanted.items():
        switch = SWITCHES[name]
        found = status.status_of(switch, host, switch.request(_checked(switch, parameters)), try_out=True)
        facts[name] = found.fact
        if found.refusal:
            refusals[name] = found.refusal
    # As one text, because Ansible would wrap each of its values anew wherever the controller reads it.
    return {"found": json.dumps({"machine": asdict(machine.observe(host)), "switches": facts, "refusals": refusals})}


def plan(module: AnsibleModule, host: Host, wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    plans, refusals = {}, {}
    facts: dict[str, Any] = {}
    for name, parameters in wanted.items():
        try:
            plans[name] = _plan(module, host, SWITCHES[name], parameters)
            facts.update(plans[name]["result"].pop("ansible_facts", {}) if plans[name]["idle"] else {})
        except HotpathError as error:
            refusals[name] = str(error)
    # Otherwise each switch is called, and gives its own.
    if all(one["idle"] for one in plans.values()):
        for warning in (warning for one in plans.values() for warning in one["cautions"]):
            module.warn(warning)
    about = {"machine": asdict(machine.observe(host)), "drained": host.exists(DRAINED), "drain_marker": DRAINED}
    return {**about, "plans": plans, "refusals": refusals, "ansible_facts": facts}


def roll_out(module: AnsibleModule, host: Host, wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The plans, and the drift of every switch, also of those that are refused or not wanted."""
    answer, drift = plan(module, host, wanted), {}
    for name, switch in SWITCHES.items():
        if Journal(host, name).exists and not _is_proven(answer["plans"].get(name)):
            found = status.status_of(switch, host, Request("observed"))
            if found.request and found.fact["drifted"]:
                drift[name] = {
                    "summary": found.fact["summary"],
                    "problems": found.fact["problems"],
                    "lost": found.lost,
                    "request": _parameters(switch, found.request),
                }
    unconfirmed = [name for name, switch in SWITCHES.items() if switch.unconfirmed and switch.unconfirmed(host)]
    return {**answer, "drift": drift, "unconfirmed": unconfirmed, "previewed": module.check_mode}


def _is_proven(planned: Mapping[str, Any] | None) -> bool:
    return bool(planned and planned["idle"] and not planned["result"]["departures"])


def _plan(module: AnsibleModule, host: Host, switch: Switch[Any], parameters: Mapping[str, Any]) -> dict[str, Any]:
    entry.require_root(switch)
    journal = Journal(host, switch.name)
    lifecycle = Lifecycle(switch, host, journal)
    parameters = _checked(switch, parameters)
    if switch.check_procedure:
        switch.check_procedure(host, parameters)
    proposal = lifecycle.foresee(switch.request(parameters))
    if proposal.plan.unmet and not proposal.plan.steps and not proposal.request.undoes:
        raise Refusal(" ".join(proposal.plan.unmet))
    idle = survey.is_idle(proposal, journal)
    result = entry.result_of(module, switch, Outcome(proposal, proposal.facts, proposal.plan, proposal.record))
    result.pop("diff", None)
    accepted = proposal.request.names("accept")
    return {
        "idle": idle,
        "state": proposal.request.state,
        "undoes": proposal.request.undoes,
        "protects": proposal.protects,
        "result": {**result, "changed": False},
        "cautions": proposal.plan.warnings,
        "way_back": [
            {**_parameters(switch, one), "accept": switch.unspent([*one.names("accept"), *accepted])}
            for one in ([] if idle else survey.way_back(switch, lifecycle, proposal))
        ],
    }


def _parameters(switch: Switch[Any], request: Request) -> dict[str, Any]:
    """Its state, and every option but the accepted risks."""
    options = {name: request.options.get(name, spec.get("default")) for name, spec in switch.options.items()}
    return {"state": request.state, **options}


def _checked(switch: Switch[Any], parameters: Mapping[str, Any]) -> dict[str, Any]:
    checked = ArgumentSpecValidator(switch.argument_spec).validate(dict(parameters))
    if checked.error_messages:
        raise Refusal(f"A variable of the role {switch.name} is wrong: {checked.error_messages[0]}.")
    return dict(checked.validated_parameters)
