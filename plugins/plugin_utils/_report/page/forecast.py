"""Everything that forecast.html shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..._tune.log.model import Gain
from ..outlook import Outlook, Row, fleet_sum
from .charts import side_by_side
from .content import rendered


def page_text(outlooks: Sequence[Outlook], at: str, variables: Mapping[str, str], errors: Sequence[str]) -> str:
    """`variables` has the text of the file for tune by its name, if there is one."""
    shown = {"at": at, "sum": fleet_sum(outlooks), "variables": variables, "errors": errors}
    return rendered("forecast.html.j2", {**shown, "groups": list(map(_group, outlooks))})


def _group(outlook: Outlook) -> dict[str, Any]:
    return {
        "outlook": outlook,
        "chart": side_by_side(list(map(_bar, outlook.rows))),
        "rows": [
            {
                "row": row,
                "name": row.title,
                "gain": str(row.saving),
                "interval": "",
                "style": "undone"
                if not (row.is_worthwhile and row.change.is_possible)
                else "weakened"
                if row.protection
                else "kept",
                "parts": {kind: part for kind, part in row.change.parts.items() if max(map(abs, part)) >= 0.1},
            }
            for row in outlook.rows
        ],
    }


def _bar(row: Row) -> Gain | None:
    low, high, likely, is_estimate = row.saving
    return Gain(likely, low, high) if is_estimate and low is not None and high is not None else None
