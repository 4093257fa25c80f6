"""What can be said of the mitigations' cost before a reboot. Pure."""

from __future__ import annotations

import re

from ..._core import costs
from ..._core.costs import Prospect, Range, Watch
from ..._core.plan import Request
from .observe import Observed, describe

# These slow user code too: they flush its TLB or its predictions, or restrict its speculation all the time.
_SLOW_EVERYTHING = re.compile(r"\bPTI\b|: IBRS|STIBP: (forced|always-on)|IBPB: always-on|: IBPB$|Bypass disabled$")
_ON_EACH_ENTRY = re.compile(r"Clear CPU buffers|Safe RET|untrained|Stuffing", re.IGNORECASE)
# Of the kernel's time, with one of either kind and with none.
_TYPICALLY, _TYPICALLY_ON_NEW_CPUS = 0.25, 0.04


def prospects(observed: Observed, _asked: Request, watch: Watch) -> list[Prospect]:
    if not (costly := describe(observed)["costly"]):
        return []
    statuses = [observed.statuses[name].status for name in costly]
    slows_everything = any(map(_SLOW_EVERYTHING.search, statuses))
    is_heavy = slows_everything or any(map(_ON_EACH_ENTRY.search, statuses))
    floor = watch.cost(costs.THUNKS).low
    typical = max(floor, watch.kernel_percent * (_TYPICALLY if is_heavy else _TYPICALLY_ON_NEW_CPUS))
    doubt = "Most of their cost is spread over other code, where nothing can see it. " + (
        "One of them slows the service's own code too."
        if slows_everything
        else "The ceiling is all of the kernel's time."
    )
    parts = {costs.THUNKS: Range(floor, max(floor, watch.kernel_percent))}
    return [Prospect(Request("disabled"), parts, watch.is_sampled, not slows_everything, typical, doubt)]
