"""A switch's fact: what the host shows, and how that stands to the journal."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from .errors import HotpathError
from .host import Host
from .journal import Journal
from .plan import Pending, Request
from .record import Record
from .switch import UNKNOWN, Switch


def blank_fact() -> dict[str, Any]:
    return {**UNKNOWN, "switched": None, "pending": asdict(Pending()), "drifted": False, "problems": []}


def status_of(switch: Switch[Any], host: Host, options: dict[str, Any]) -> dict[str, Any]:
    return outlook(switch, host, Request("observed", options), try_out=False)[0]


def outlook(switch: Switch[Any], host: Host, request: Request, try_out: bool) -> tuple[dict[str, Any], str | None]:
    """The fact and, if the request is tried out on a switch that costs time, why it would be refused."""
    fact = blank_fact()
    try:
        record = Journal(host, switch.name).load()
    except HotpathError as error:
        record = Record()
        fact.update(switched="unknown", problems=[str(error)])
    try:
        observed = switch.observe(host, request, record)
        fact.update(switch.describe(observed))
        if record.request is not None:
            fact["switched"] = record.request.state
            plan = switch.plan(observed, record.request, record)
            fact.update(pending=asdict(plan.pending), drifted=bool(plan.steps))
            fact["problems"] += plan.unmet
    except HotpathError as error:
        fact["problems"].append(str(error))
        return fact, None
    if try_out and fact["costs_time"] and fact["switched"] != "unknown":
        try:
            switch.plan(observed, request, record)
        except HotpathError as error:
            return fact, str(error)
    return fact, None
