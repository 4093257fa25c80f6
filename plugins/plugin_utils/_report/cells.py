"""Figures as text, alike on the terminal and on the page."""

from __future__ import annotations

from .._tune.judging.measures import Measure
from .._tune.log.model import Gain
from .groups import Row


def verdict_figures(row: Row, measure: Measure) -> list[str]:
    """Before and after, the gain, and its interval."""
    if (gain := row.verdict.gain_percent) is None:
        return ["-"] * 4
    return [*map(measure.shown, measure.of_sides(row.pairs)), percent(gain.estimate), interval(gain)]


def price_rows(row: Row) -> list[list[str]]:
    """Each part's name, gain, interval and verdict, and what becomes of it."""
    return [
        [one.part, percent(one.gain_percent.estimate), interval(one.gain_percent), one.verdict, row.fate_of(one)]
        for one in (row.priced.prices if row.priced else [])
    ]


def with_interval(gain: Gain) -> str:
    return f"{percent(gain.estimate)} ({interval(gain)})"


def interval(gain: Gain) -> str:
    return f"{percent(gain.low)} to {percent(gain.high)}"


def percent(value: float) -> str:
    return f"{round(value, 1) or 0:+.1f}%" if value < 10_000 else "over +10,000%"
