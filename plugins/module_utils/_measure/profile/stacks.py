"""From the text of perf script to call stacks, each counted."""

from __future__ import annotations

import re
from collections import Counter
from typing import Tuple

# Outermost frame first. User code is one frame: most services are built so that perf cannot walk it.
Stack = Tuple[str, ...]
UNKNOWN = "[unknown]"
_FRAME = re.compile(r"\t *([0-9a-f]+) (.+)")
_KERNEL_ADDRESSES = 1 << 63
# The compiler's suffixes, as in nft_do_chain.cold or audit_filter_rules.constprop.0.
_SUFFIX = re.compile(r"\..*")
# Interrupts arrive on top of the idle loop, and are work.
_INTERRUPT = re.compile(r"(asm_)?(sysvec_|common_interrupt)|.*_softirqs?$|do_IRQ|.*apic_timer_interrupt|el1h?_.*irq")


def parse(script: str) -> Counter[Stack]:
    """A sample is a line with the command's name, then its frames, the innermost first."""
    stacks: Counter[Stack] = Counter()
    for sample, count in Counter(script.split("\n\n")).items():
        command, *lines = sample.strip("\n").split("\n")
        frames = [found for found in map(_FRAME.fullmatch, reversed(lines)) if found]
        kernel = [_SUFFIX.sub("", found[2]) for found in frames if int(found[1], 16) >= _KERNEL_ADDRESSES]
        if frames:
            stacks[tuple(name.strip().replace(";", ":") for name in (command, *kernel))] += count
    return stacks


def busy(stacks: Counter[Stack]) -> Counter[Stack]:
    """Without the samples of CPUs that had nothing to do."""
    return Counter(
        {
            stack: count
            for stack, count in stacks.items()
            if stack[0] != "swapper" or any(map(_INTERRUPT.match, stack[1:]))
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
