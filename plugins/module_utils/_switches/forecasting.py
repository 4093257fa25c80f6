"""What inspect does with hotpath_watch_seconds: it watches the host, and asks each switch what it would save."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Any, Collection, Iterator, Mapping

from .._core import machine, status
from .._core.costs import Prospect, Watch
from .._core.errors import HotpathError
from .._core.host import Host
from .._core.plan import Plan, Request
from .._core.switch import Switch
from .._measure.watch import watching
from . import inspection
from .forecasts import FORECASTS
from .inspection import Wanted
from .register import SWITCHES


def inspect(host: Host, wanted: Wanted, asked: Wanted, skipped: Collection[str], seconds: int) -> dict[str, Any]:
    host = host.glance()
    seen = watching.watch(host, seconds)
    conditions, watch = inspection.conditions_of(host, wanted, skipped), seen.watch
    watched = {
        "seconds": seconds,
        "busy_cpus": round(seen.busy_cpus, 3),
        "packets_per_second": round(seen.packets_per_second),
        "is_idle": watch is None,
        "as_root": os.geteuid() == 0,
        "kernel_percent": watch and round(watch.kernel_percent, 1),
        "unsampled": seen.unsampled or None,
        "services": [{**asdict(one), "percent": round(one.percent)} for one in watch.services] if watch else [],
        "other_costs": [one._asdict() for one in seen.findings],
    }
    allowed = {name: one for name, one in conditions.items() if name not in skipped}
    changes = list(_changes(host, wanted, allowed, watch)) if watch else []
    return inspection.answer(host, wanted, asked, conditions, watched=watched, changes=changes)


def _changes(
    host: Host, wanted: Wanted, conditions: Mapping[str, status.Condition], watch: Watch
) -> Iterator[dict[str, Any]]:
    # By switch, the first request that the host can take.
    possible: dict[str, Request] = {}
    is_container = machine.is_container(host)
    for name, condition in conditions.items():
        # With no risk accepted, each that a change needs is named.
        switch, asked = SWITCHES[name], SWITCHES[name].request({**wanted[name], "accept": []})
        # What a container cannot see is its machine's, and not for it to switch.
        is_hidden = condition.fact["summary"] == "unknown" and not is_container
        if condition.observed is None or condition.fact["switched"] == "unknown" or is_hidden:
            doubt = " ".join(condition.fact["problems"][:1]) or "Its state cannot be read on this host."
            unknown = Prospect(Request(switch.fast_state), has_floor=False, has_ceiling=False, doubt=doubt)
            yield {**_described(switch, asked, unknown.request, unknown), "is_unread": True}
            continue
        for prospect in FORECASTS[name](condition.observed, asked, watch):
            request = status.completed(asked, prospect.request)
            bases = {base: possible[base] for base in switch.builds_on if base in possible}
            try:
                needs, risks, plan = _tried(switch, host, condition, asked, prospect.request, bases)
            except HotpathError as error:
                yield {**_described(switch, asked, request, prospect), "refusal": str(error)}
                continue
            if plan.operations or plan.pending:
                possible.setdefault(name, request)
                yield {
                    **_described(switch, asked, request, prospect),
                    "needs": needs,
                    "accept": risks,
                    "pending": asdict(plan.pending),
                    "gives_up": plan.gives_up,
                    "exposes": plan.exposes,
                }


def _tried(
    switch: Switch[Any],
    host: Host,
    condition: status.Condition,
    asked: Request,
    suggested: Request,
    bases: Mapping[str, Request],
) -> tuple[list[str], list[str], Plan]:
    """The bases, if it cannot do without them, then its risks and its plan."""
    try:
        return ([], *status.try_out(switch, host, condition, asked, suggested, {}))
    except HotpathError:
        if not bases:
            raise
        return (list(bases), *status.try_out(switch, host, condition, asked, suggested, bases))


def _described(switch: Switch[Any], asked: Request, request: Request, prospect: Prospect) -> dict[str, Any]:
    return {
        "switch": switch.name,
        "state": request.state,
        "options": {name: one for name, one in request.options.items() if name in switch.options},
        "added": status.added_options(switch, asked, request),
        "parts": {name: [round(end, 2) for end in part] for name, part in prospect.parts.items()},
        **{key: getattr(prospect, key) for key in ("has_floor", "has_ceiling", "typical", "doubt")},
    }
