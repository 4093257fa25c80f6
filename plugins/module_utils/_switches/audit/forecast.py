"""What the audit hook costs the processes that were watched. Pure."""

from __future__ import annotations

from ..._core import costs
from ..._core.costs import Prospect, Range, Watch
from ..._core.plan import Request
from .facts import hook_of
from .observe import Observed

# Of the kernel's time. The hook takes some 130 ns, and the average system call at least five times that.
_AT_MOST, _TYPICALLY = 0.2, 0.04


def prospects(observed: Observed, asked: Request, watch: Watch) -> list[Prospect]:
    if observed.status is None or hook_of(observed) not in ("all", "some"):
        return []
    units = [] if asked.names("services") else [one.name for one in watch.named("unit")]
    request = Request("disabled", {"services": units} if units else {})
    daemon = {costs.AUDIT_DAEMON: watch.program("auditd", "kauditd").times(0.9, 1)}
    if watch.is_sampled:
        return [Prospect(request, {costs.AUDITING: watch.cost(costs.AUDITING).times(0.7, 1.5), **daemon})]
    parts = {costs.AUDITING: Range(0, _AT_MOST * watch.kernel_percent), **daemon}
    typical = _TYPICALLY * watch.kernel_percent + daemon[costs.AUDIT_DAEMON].low
    doubt = "The kernel does not count system calls, so this is a ceiling. perf would give an estimate."
    return [Prospect(request, parts, has_floor=False, typical=typical, doubt=doubt)]
