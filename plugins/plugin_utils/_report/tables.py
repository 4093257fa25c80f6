"""The table of verdicts that tune prints."""

from __future__ import annotations

from .._tune.model import SIDES, TOTAL, Verdict
from .._tune.standing import Standing
from .._tune.statistics import Gain
from .groups import groups
from .layout import aligned


def verdict_table(standing: Standing) -> list[str]:
    rows, notes = [["canaries", "step", "before req/s", "after req/s", "gain", "interval", "verdict", "kept"]], []
    for group in groups(standing):
        names = ", ".join(group.canaries)
        for row in group.rows:
            kept = "" if row.name == TOTAL else "yes" if row.kept else "no"
            rows.append([names, row.name, *verdict_figures(row.verdict), row.verdict.verdict, kept])
            notes += [f"{names}, {row.name}: {row.verdict.reason}"] if row.verdict.reason else []
        notes += group.notes
    return [*aligned(rows), *dict.fromkeys(notes)]


def verdict_figures(verdict: Verdict) -> list[str]:
    """Throughput before and after, the gain, and its interval."""
    if verdict.gain_percent is None or verdict.medians is None:
        return ["-"] * 4
    rates = [f"{verdict.medians[side].requests_per_second:,.0f}" for side in SIDES]
    return [*rates, percent(verdict.gain_percent.estimate), interval(verdict.gain_percent)]


def interval(gain: Gain) -> str:
    return f"{percent(gain.low)} to {percent(gain.high)}"


def percent(value: float) -> str:
    return f"{value:+.1f}%" if value < 10_000 else "over +10,000%"
