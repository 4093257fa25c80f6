"""The state original: the rules of the journal come back, and then all that loaded and managed them."""

from __future__ import annotations

from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import docker, found
from .boot import alternatives, persistence, saved_checks
from .live import edits, forwarding_plan, running
from .live.running import NO_TRANSLATION
from .managers import installed, return_plan, stop_plan
from .observe import Observed


def put_back(observed: Observed, request: Request, record: Record) -> Plan:
    # Once they are back, the rules are their owner's again. Docker rewrites its own at the restart that we wait for.
    underway = record.request is not None and record.request.state == "original"
    rules = {} if underway and record.applied_at and docker.was_turned_off(record) else found.rules(record)
    observed = stop_plan.without_bans(observed, installed.journalled(record))
    journalled = rules
    if underway:
        rules = return_plan.as_returned(observed, edits.with_additions(rules, observed.live.iptables), record)
    ours = edits.within_reach(observed.live.iptables, rules, record)
    # Nobody may be there to answer a refusal of a tuning's way back, and one rule must not keep the host open.
    rules, edited = edits.merged(rules, ours) if request.tuning and not underway else (rules, ours)
    edits.require_none(observed, edited, rules, request, record, edits.native_namesakes(observed, rules))
    loads = any(command not in ours for command in rules) or return_plan.is_any_stopped(observed, record)
    result = running.change(observed, ours, rules, NO_TRANSLATION, running.groundwork_for(observed, record, loads))
    return_plan.bring_back(result, observed, journalled, request, record)
    alternatives.take_back(result, observed.alternatives, record)
    persistence.use_old_loaders(result, observed, rules, request, record)
    if return_plan.awaits_a_firewall(observed, request, record):
        forwarding_plan.keep_journalled(result, record)
    else:
        # The earlier rules stand in for a manager that is not back, but only until the next boot.
        forwarding_plan.take_back(result, observed, record, at_boot=not result.unmet)
    docker.take_back(result, observed.docker, request, record)
    saved_checks.report_differing(result, observed, rules or observed.live.iptables, request, record)
    result.warnings += running.unseen_connections(result, rules, record)
    return result
