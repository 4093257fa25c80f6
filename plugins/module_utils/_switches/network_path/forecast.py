"""What can be said of the network path's settings before they are tried. Pure."""

from __future__ import annotations

from ..._core import costs
from ..._core.costs import Prospect, Watch
from ..._core.plan import Request
from .facts import promising
from .observe import Observed
from .options import options_of

# Of the kernel's time.
_TYPICALLY = {"locality": 0.05, "no_packet_sockets": 0.02}


def prospects(observed: Observed, asked: Request, watch: Watch) -> list[Prospect]:
    if not (features := [name for name in promising(observed) if name in options_of(asked).features]):
        return []
    request = Request("tuned", {"features": features})
    is_sampled = watch.is_sampled and "no_packet_sockets" in features
    parts = {costs.PACKET_COPIES: watch.cost(costs.PACKET_COPIES).times(0.7, 1.5)} if is_sampled else {}
    if is_sampled and "locality" not in features:
        return [Prospect(request, parts)]
    typical = watch.kernel_percent * sum(map(_TYPICALLY.__getitem__, features))
    doubt = (
        "Nothing counts the time that is lost as packets move between CPUs."
        if "locality" in features
        else "Only perf can see what the copies of packets cost."
    )
    return [Prospect(request, parts, is_sampled, has_ceiling=False, typical=typical, doubt=doubt)]
