"""Each kind of work's share of CPU time, from perf's call stacks. Pure."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Sequence

from ..._core import costs
from ..._core.costs import Range
from ..profile import stacks

# These two are for the findings.
TRACING, CLOCK = "programs attached to the kernel", "reading the clock"
_ARRIVAL, _END = "the first hook on a bridge", "the end"
_ROLES = {
    costs.RULES: r"ip6?t_do_table|nft_do_chain\w*",
    costs.TRACKING: r"nf_hook_slow(_list)?|nf_conntrack_in",
    _ARRIVAL: r"br_nf_pre_routing\w*",
    costs.BRIDGE_FILTER: r"br_nf_\w+",
    # The bridge's filter hands a packet back to the stack from within ip_sabotage_in.
    costs.BRIDGING: r"_*br_(?!nf_|validate)\w+|ip6?_forward\w*|ip_sabotage_in",
    costs.PACKET_COPIES: r"t?packet_rcv|dev_queue_xmit_nit",
    TRACING: r"bpf_trace_run\d+|perf_syscall_(enter|exit)|trace_call_bpf|kprobe_ftrace_handler|bpf_trampoline_\w+",
    CLOCK: r"read_hpet|acpi_pm_read\w*|xen_clocksource_\w+|__(x64|arm64)_sys_(clock_gettime|gettimeofday)",
    # From here inwards, the host does what it would do for a packet that came any other way.
    # That includes a real card's queue, and the hooks that stay without a firewall.
    _END: (
        r"ip_local_deliver\w*|ip6_input\w*|sch_direct_xmit|__qdisc_run|ip_vs_\w+|(selinux|apparmor)_ip\w+"
        rf"|{stacks.SOFT_INTERRUPT.pattern}"
    ),
}
_OF_SUBJECT = {"audit": costs.AUDITING, "seccomp": costs.CALL_FILTER}
_KINDS = (*(kind for kind in _ROLES if kind not in (_ARRIVAL, _END)), *_OF_SUBJECT.values(), costs.THUNKS)
# Of standard errors, on each side.
_MARGIN = 1.5


def shares(busy: Counter[stacks.Stack], between_ports: float) -> dict[str, Range]:
    """Each range is the error of sampling alone. `between_ports` is that part of the packets that arrive on bridges."""
    counts: dict[str | None, float] = defaultdict(float)
    for stack, count in busy.items():
        counts[kind_of(stack[1:])] += count
        counts[costs.THUNKS] += count * (stacks.subject_of(stack[1:]) == "mitigations")
    # What that hook does for a packet to the host, the host's own firewall would do otherwise.
    counts[costs.BRIDGE_FILTER] += counts[_ARRIVAL] * between_ports
    counts[costs.TRACKING] += counts[_ARRIVAL] * (1 - between_ports)
    total = sum(busy.values())
    return {kind: _range(counts[kind], total) for kind in _KINDS}


def kind_of(frames: Sequence[str]) -> str | None:
    """For kernel frames, the outermost first. The bridge and its filter call each other, so the innermost decides."""
    found = None
    for role in map(_role, reversed(frames)):
        if role in (costs.RULES, costs.TRACKING):
            found = found or role
        elif role == _END:
            break
        elif role:
            return found if found and role == costs.BRIDGING else role
    return found


@lru_cache(maxsize=None)
def _role(symbol: str) -> str | None:
    own = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, symbol)), None)
    return own or _OF_SUBJECT.get(stacks.subject_of([symbol]) or "")


def _range(count: float, total: int) -> Range:
    error = _MARGIN * math.sqrt(max(count * (1 - count / total), 1))
    return Range(100 * max(count - error, 0) / total, 100 * min(count + error, total) / total)
