"""The table of verdicts that tune prints."""

from __future__ import annotations

from ..._tune.judging.measures import OBJECTIVES
from ..._tune.log.model import SIDES, TOTAL
from ..._tune.log.standing import Standing
from ..cells import price_rows, verdict_figures
from ..groups import groups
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
