"""Sets of CPUs, in the kernel's two notations."""

from __future__ import annotations

from itertools import groupby
from typing import Iterable


def from_list(text: str) -> list[int]:
    """As in 0-3,8. Some kernels print (null) for none."""
    spans = [span.split("-") for span in text.strip().split(",") if span[:1].isdigit()]
    return [cpu for ends in spans for cpu in range(int(ends[0]), int(ends[-1]) + 1)]


def as_list(cpus: Iterable[int]) -> str:
    runs = (
        [cpu for dummy, cpu in run] for dummy, run in groupby(enumerate(sorted(cpus)), lambda pair: pair[1] - pair[0])
    )
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def from_mask(text: str) -> list[int]:
    bits = int(text.strip().replace(",", ""), 16)
    return [cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1]


def as_mask(cpus: Iterable[int]) -> str:
    """The kernel takes at most 32 bits between two commas."""
    bits = sum(1 << cpu for cpu in cpus)
    words = [f"{bits >> shift & 0xFFFFFFFF:08x}" for shift in range(0, bits.bit_length(), 32)]
    return ",".join(reversed(words)).lstrip("0") or "0"
