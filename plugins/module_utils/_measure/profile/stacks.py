"""From the text of perf script to call stacks, and the cost that each belongs to."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache
from typing import Sequence, Tuple

# Outermost frame first. User code is one frame: most services are built so that perf cannot walk it.
Stack = Tuple[str, ...]
UNKNOWN = "[unknown]"
_FRAME = re.compile(r"\t *([0-9a-f]+) (.+)")
# By its name and by its ID. In a container, every process outside it has that ID too.
_IDLE = ("swapper", "0")
_KERNEL_ADDRESSES = 1 << 63
# The compiler's suffixes, as in nft_do_chain.cold or audit_filter_rules.constprop.0.
_SUFFIX = re.compile(r"\..*")
# Interrupts arrive on top of the idle loop, and are work.
_INTERRUPT = re.compile(r"(asm_)?(sysvec_|common_interrupt)|.*_softirqs?$|do_IRQ|.*apic_timer_interrupt|el1h?_.*irq")
SUBJECTS = ("netfilter", "audit", "seccomp", "syscall_entry", "mitigations", "network", "interrupts")

# The functions are those of Linux from 4.14 on, for x86-64 and arm64. These count with all that they call.
_SUBTREES = {
    "netfilter": r"nf_hook_slow(_list)?|ip6?t_do_table|nft_do_chain\w*|nf_conntrack_in",
    "audit": r"(__)?audit_syscall_(entry|exit)|__audit_\w+|audit_filter_\w+|audit_reset_context|syscall_enter_audit",
    "seccomp": r"__secure_computing|__seccomp_(filter|permit_syscall)|seccomp_run_filters|populate_seccomp_data",
    "network": (
        r"net_[rt]x_action|(__)?napi_busy_loop|(__)?sock_(send|recv)msg|sock_(read|write)_iter|inet6?_(send|recv)msg"
        r"|(__)?netif_receive_skb\w*|__dev_queue_xmit|(tcp|udp|inet6?|ip6?)_\w+"
    ),
    "interrupts": r"(asm_)?(common_interrupt|sysvec_\w+)|do_IRQ|\w*apic_timer_interrupt|gic_handle_irq",
}
# These count only with their own instructions, since the whole system call runs below them.
_LEAVES = {
    "mitigations": (
        r"__x86_(indirect_\w*thunk\w*|return_thunk)|(srso|retbleed|zen|entry)_\w*(thunk|ret)|its_\w*thunk"
        r"|call_depth_return_thunk|clear_bhb_loop|(entry|write)_ibpb|\w*speculation_ctrl_update\w*"
        r"|(mds|x86)_\w*clear_cpu_buffers|spectre_bhb_\w+|__bp_harden_\w+|tramp_(vectors|exit\w*)"
    ),
    "syscall_entry": (
        r"_*entry_SYSCALL_\w+|__entry_(text|trampoline)_start|syscall_return_(via_sysret|slowpath)|do_syscall_64"
        r"|x64_sys_call|syscall_(trace_enter|trace_exit|slow_exit_work|exit_work)|syscall_(enter_from|exit_to)_user\w+"
        r"|(arch_)?exit_to_user_?mode_\w+|prepare_exit_to_usermode|swapgs_restore_regs_and_return_to_usermode"
        r"|(do_)?el0_svc\w*|el0t?_(64_)?sync\w*|invoke_syscall"
    ),
}
# Work that interrupts a function is not that function's.
SOFT_INTERRUPT = re.compile(r"__do_softirq|handle_softirqs|__softirqentry_text_start")


def parse(script: str, kernel_only: bool = False) -> Counter[Stack]:
    """A sample is a line with the command's name or ID, then its frames, the innermost first.

    Where perf has recorded only the kernel's frames, a sample of user code has none.
    """
    stacks: Counter[Stack] = Counter()
    for sample, count in Counter(script.split("\n\n")).items():
        command, *lines = sample.strip("\n").split("\n")
        frames = [found for found in map(_FRAME.fullmatch, reversed(lines)) if found]
        kernel = [_SUFFIX.sub("", found[2]) for found in frames if int(found[1], 16) >= _KERNEL_ADDRESSES]
        if frames or (kernel_only and command):
            stacks[tuple(name.strip().replace(";", ":") for name in (command, *kernel))] += count
    return stacks


def busy(stacks: Counter[Stack], in_a_container: bool = False) -> Counter[Stack]:
    """Without the samples of CPUs that had nothing to do for this host."""
    return Counter(
        {
            stack: count
            for stack, count in stacks.items()
            if stack[0] not in _IDLE or (not in_a_container and any(map(_INTERRUPT.match, stack[1:])))
        }
    )


def folded(stacks: Counter[Stack], least_share: float) -> dict[str, int]:
    """In the format of flame graph tools. A call too rare to draw is counted with its caller."""
    under: Counter[Stack] = Counter()
    for stack, count in stacks.items():
        for depth in range(1, len(stack) + 1):
            under[stack[:depth]] += count
    least = least_share * sum(stacks.values())
    result: Counter[str] = Counter()
    for stack, count in stacks.items():
        depth = sum(under[stack[:depth]] >= least for depth in range(1, len(stack) + 1))
        result[";".join(stack[:depth]) or "[others]"] += count
    return dict(sorted(result.items()))


def shares_percent(stacks: Counter[Stack]) -> dict[str, float]:
    """Each sample counts for one subject at most, and for `kernel` if it was taken there."""
    counts: Counter[str | None] = Counter()
    for stack, count in stacks.items():
        counts[subject_of(stack[1:])] += count
        counts["kernel"] += count * (len(stack) > 1)
    total = sum(stacks.values())
    return {name: round(100 * counts[name] / total, 2) for name in (*SUBJECTS, "kernel")}


def subject_of(frames: Sequence[str]) -> str | None:
    """For kernel frames, the outermost first."""
    own, dummy = _roles(frames[-1]) if frames else (None, None)
    if own:
        return own
    found = None
    for frame in reversed(frames):
        subject = _roles(frame)[1]
        # The firewall calls the stack's helpers, and their time is the firewall's.
        if SOFT_INTERRUPT.fullmatch(frame) or (subject == "interrupts" and found):
            break
        if subject not in (None, "network"):
            return subject
        found = found or subject
    return found


@lru_cache(maxsize=None)
def _roles(symbol: str) -> tuple[str | None, str | None]:
    leaf, subtree = (
        next((subject for subject, pattern in table.items() if re.fullmatch(pattern, symbol)), None)
        for table in (_LEAVES, _SUBTREES)
    )
    return leaf, subtree
