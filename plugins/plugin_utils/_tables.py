"""The table of verdicts that tune prints."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _groups
from ._layout import aligned


def verdict_table(stored: Mapping[str, Any]) -> list[str]:
    rows, notes = [["canaries", "step", "before req/s", "after req/s", "gain", "interval", "verdict", "kept"]], []
    for group in _groups.groups(stored):
        names = ", ".join(group["canaries"])
        for step in [*group["steps"], *([group["total"]] if group["total"] else [])]:
            kept = "" if step is group["total"] else "yes" if step["kept"] else "no"
            rows.append([names, step["name"], *step_figures(step), step["verdict"], kept])
            notes += [f"{names}, {step['name']}: {step['reason']}"] if step["reason"] else []
        notes += group["notes"]
    return [*aligned(rows), *dict.fromkeys(notes)]


def step_figures(step: Mapping[str, Any]) -> list[str]:
    """Throughput before and after, the gain, and its interval."""
    gain = step["gain_percent"]
    if gain is None:
        return ["-"] * 4
    rates = [f"{step['medians'][side]['requests_per_second']:,.0f}" for side in ("before", "after")]
    return [*rates, percent(gain["estimate"]), f"{percent(gain['low'])} to {percent(gain['high'])}"]


def percent(value: float) -> str:
    return f"{value:+.1f}%" if value < 10_000 else "over +10,000%"
