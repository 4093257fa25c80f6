"""What their filters cost the services that were watched. Pure."""

from __future__ import annotations

from ..._core import costs
from ..._core.costs import Prospect, Range, Watch
from ..._core.plan import Request
from .facts import describe
from .observe import Observed

# Of the kernel's time. A filter takes 25 ns since Linux 5.11, and up to 100 ns before.
_AT_MOST, _TYPICALLY = 0.1, 0.01
_KINDS = {"services": "unit", "containers": "container"}


def prospects(observed: Observed, asked: Request, watch: Watch) -> list[Prospect]:
    if any(map(asked.names, (*_KINDS, "engines"))):
        names, is_filtered = {}, describe(observed)["costs_time"]
    else:
        found = {option: [one.name for one in watch.named(kind) if one.is_filtered] for option, kind in _KINDS.items()}
        names = {option: own for option, own in found.items() if own}
        is_filtered = bool(names)
    if not is_filtered:
        return []
    request = Request("disabled", names)
    # Other programs may have filters too, and so a part of the samples.
    theirs = min(sum(one.percent for one in watch.services if one.is_filtered) / 100, 1)
    sampled = watch.cost(costs.CALL_FILTER).times(0.7 * theirs, 1.5)
    if observed.tied_to_store_bypass:
        doubt = "On this kernel, a filter also turns on a mitigation that slows all of the service's code."
        parts = {costs.CALL_FILTER: sampled} if watch.is_sampled else {}
        return [Prospect(request, parts, watch.is_sampled, has_ceiling=False, typical=10, doubt=doubt)]
    if watch.is_sampled:
        return [Prospect(request, {costs.CALL_FILTER: sampled})]
    parts = {costs.CALL_FILTER: Range(0, _AT_MOST * watch.kernel_percent)}
    doubt = "The kernel does not count system calls, so this is a ceiling. perf would give an estimate."
    return [Prospect(request, parts, has_floor=False, typical=_TYPICALLY * watch.kernel_percent, doubt=doubt)]
