"""The table of verdicts that tune prints."""

from __future__ import annotations

from .._tune.judging.measures import OBJECTIVES, Measure
from .._tune.judging.statistics import Gain
from .._tune.log.model import SIDES, TOTAL
from .._tune.log.standing import Standing
from .groups import Row, groups
from .layout import aligned


def verdict_table(standing: Standing) -> list[str]:
    measure, notes = OBJECTIVES[standing.settings.objective], []
    rows = [["canaries", "step", *(f"{side} {measure.unit}" for side in SIDES), "gain", "interval", "verdict", "kept"]]
    for group in groups(standing):
        names = ", ".join(group.canaries)
        for row in group.rows:
            kept = "" if row.name == TOTAL else "replaced" if row.replaced_by else "yes" if row.kept else "no"
            rows.append([names, row.name, *verdict_figures(row, measure), row.verdict.verdict, kept])
            rows += [["", f"  {part}", "", "", *rest] for part, *rest in price_rows(row)]
            notes += [f"{names}, {row.name}: {row.verdict.reason}"] if row.verdict.reason else []
        if group.announced and standing.settings.keep == "paying":
            notes.append("Go by the total. A kept step's own gain comes from the samples that chose it, and runs high.")
        notes += group.notes
    return [*aligned(rows), *dict.fromkeys(notes)]


def verdict_figures(row: Row, measure: Measure) -> list[str]:
    """Before and after, the gain, and its interval."""
    if (gain := row.verdict.gain_percent) is None:
        return ["-"] * 4
    return [*map(measure.shown, measure.of_sides(row.pairs)), percent(gain.estimate), interval(gain)]


def price_rows(row: Row) -> list[list[str]]:
    """Each part's name, gain, interval and verdict, and what becomes of it."""
    return [
        [
            price.part,
            percent(price.gain_percent.estimate),
            interval(price.gain_percent),
            price.verdict,
            row.fate_of(price),
        ]
        for price in (row.priced.prices if row.priced else [])
    ]


def interval(gain: Gain) -> str:
    return f"{percent(gain.low)} to {percent(gain.high)}"


def percent(value: float) -> str:
    return f"{round(value, 1) or 0:+.1f}%" if value < 10_000 else "over +10,000%"
