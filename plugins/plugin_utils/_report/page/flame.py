"""The geometry of a flame graph, from folded stacks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ....module_utils._measure.profile.stacks import subject_of

WIDTH = 1000
ROW = 15
_LETTER = 6.1


def flame(profiles: Sequence[Mapping[str, Any]]) -> dict[str, Any] | None:
    """One graph for the profiles of pooled canaries."""
    if not profiles:
        return None
    under: Counter[tuple[str, ...]] = Counter()
    charged: Counter[tuple[tuple[str, ...], str | None]] = Counter()
    for profile in profiles:
        for folded, count in profile["stacks"].items():
            stack = tuple(folded.split(";"))
            subject = subject_of(stack[1:])
            for depth in range(len(stack) + 1):
                under[stack[:depth]] += count
                charged[stack[:depth], subject] += count
    samples, rows = under.pop(()), max(map(len, under))
    # Where the next callee of each frame begins. Sorted, a caller comes before its callees.
    edge: dict[tuple[str, ...], float] = {(): 0}
    frames = []
    for stack, count in sorted(under.items()):
        x, width, name = edge[stack[:-1]], WIDTH * count / samples, stack[-1]
        edge[stack], edge[stack[:-1]] = x, x + width
        room = int((width - 5) / _LETTER)
        # Every system call stands on the entry code. Coloured, that would look like its cost.
        subject = subject_of(stack[1:])
        colour = subject if 2 * charged[stack, subject] > count else None
        frames.append(
            {
                "x": round(x, 1),
                "y": (rows - len(stack)) * ROW,
                "width": round(width, 1),
                "kind": colour or ("kernel" if len(stack) > 1 else "process"),
                "label": name if len(name) <= room else f"{name[: room - 1]}…" if room > 3 else "",
                "title": f"{name}: {count / samples:.1%}",
            }
        )
    shares = {
        subject: sum(one["shares_percent"][subject] * one["samples"] for one in profiles) / samples
        for subject in profiles[0]["shares_percent"]
        # Stored profiles need not all know the same subjects.
        if all(subject in one["shares_percent"] for one in profiles)
    }
    return {"width": WIDTH, "height": rows * ROW, "row": ROW, "frames": frames, "samples": samples, "shares": shares}
