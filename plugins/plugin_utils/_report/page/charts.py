"""The geometry of the report's charts. A bar's positions are percentages of its chart's width."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ....module_utils._measure.profile.stacks import subject_of
from ..._tune.log.model import TOTAL, Gain
from ..groups import Row

_TICKS = 5
WIDTH = 1000
ROW = 15
_LETTER = 6.1


def waterfall(rows: Sequence[Row], sign: int) -> dict[str, Any] | None:
    """A step's bar starts where the steps kept before it end. The total's is its own measurement, from the baseline.

    `sign` is -1 where a gain is a share that is saved.
    """
    level, spans = 1.0, []
    for row in rows:
        gain = row.verdict.gain_percent
        spans.append(_span(gain, 1.0 if row.name == TOTAL else level, sign) if gain else None)
        if row.kept and gain:
            level *= 1 + sign * gain.estimate / 100
    return _chart(spans)


def side_by_side(gains: Sequence[Gain | None]) -> dict[str, Any] | None:
    """Each bar starts at zero."""
    return _chart([_span(gain, 1.0, 1) if gain else None for gain in gains])


def _chart(spans: Sequence[dict[str, float] | None]) -> dict[str, Any] | None:
    drawn = [span for span in spans if span]
    if not drawn:
        return None
    low, high = _extent(drawn)

    def position(value: float) -> float:
        return round(100 * (min(max(value, low), high) - low) / (high - low), 2)

    gap = _round_gap((high - low) / _TICKS)
    ticks = [gap * index for index in range(math.ceil(low / gap), math.floor(high / gap) + 1)]
    return {
        "ticks": [{"x": position(tick), "label": f"{tick:+,g}%" if tick else "0"} for tick in ticks],
        "zero": position(0),
        "bars": [
            span and _bar({key: position(value) for key, value in span.items()}, span, low, high) for span in spans
        ],
    }


def _span(gain: Gain, level: float, sign: int) -> dict[str, float]:
    """In percent above the baseline."""
    ends = {"start": 0, "end": gain.estimate, "low": gain.low, "high": gain.high}
    return {key: sign * (level * (100 + sign * value) - 100) for key, value in ends.items()}


def _extent(spans: Sequence[Mapping[str, float]]) -> tuple[float, float]:
    """A wild interval runs off the chart, rather than shrinking every bar to nothing."""
    ends = [0, *(span[key] for span in spans for key in ("start", "end"))]
    reach = max(max(ends) - min(ends), 20)
    low = max(min(0, *(span["low"] for span in spans)), min(ends) - reach)
    high = min(max(0, *(span["high"] for span in spans)), max(ends) + reach)
    margin = max(high - low, 1) * 0.03
    return min(low, *ends) - margin, max(high, *ends) + margin


def _bar(at: Mapping[str, float], span: Mapping[str, float], low: float, high: float) -> dict[str, Any]:
    return {
        **at,
        "x": min(at["start"], at["end"]),
        "width": round(max(abs(at["end"] - at["start"]), 0.3), 2),
        "caps": [at[key] for key in ("low", "high") if low <= span[key] <= high],
    }


def _round_gap(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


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
