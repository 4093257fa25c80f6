"""Everything that report.html shows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2

from ....module_utils._measure.profile.perf import BLIND_SPOTS
from ..._input.declared import SHARED
from ..._tune.decision import decision_text
from ..._tune.judging.answers import answers_of, told
from ..._tune.judging.measures import OBJECTIVES, Measure
from ..._tune.log.model import SIDES, TOTAL
from ..._tune.log.standing import Standing, left_in_hand
from ..._tune.overrides import override_files
from ..foreseen import comparisons
from ..groups import Group, Row, groups, interval, percent, with_interval
from . import ledger
from .charts import flame, side_by_side, waterfall

_TEMPLATES = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))


def page_text(standing: Standing, servers: int, before: Standing | None) -> str:
    return rendered("report.html.j2", page(standing, servers, before))


def rendered(template: str, shown: dict[str, Any]) -> str:
    jinja = jinja2.Environment(loader=_TEMPLATES, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return jinja.get_template(template).render(page=shown) + "\n"


def page(
    standing: Standing, servers: int = SHARED["hotpath_fleet_size"].default, before: Standing | None = None
) -> dict[str, Any]:
    shown = [_group(standing, group, servers, before) for group in groups(standing)]
    profiled = any(row["flames"] for group in shown for row in group["rows"])
    return {
        **{key: getattr(standing, key) for key in ("started", "resumed", "finished", "failure", "settings", "method")},
        "left_in_hand": left_in_hand(standing),
        "groups": shown,
        "servers": servers,
        "decision": decision_text(standing),
        "overrides": override_files(standing),
        "blind_spots": BLIND_SPOTS if profiled else [],
    }


def _group(standing: Standing, group: Group, servers: int, before: Standing | None) -> dict[str, Any]:
    objective, kept = standing.settings.objective, [row for row in group.rows if row.kept]
    measure, entries = OBJECTIVES[objective], ledger.entries(group)
    overall = group.announced
    gain = overall and overall.verdict.gain_percent
    saves = standing.is_decided(group.canaries[0])
    refuted = next((row for row in group.rows if row.verdict.refutes), None)
    switched = [row.name for row in group.rows if row.kept or row.is_in_hand]
    steps = [standing.canaries[canary].plan.step(name) for canary in group.canaries for name in switched]
    reviews = [entry.review for entry in entries if entry.is_taken]
    return {
        **vars(group),
        "kept": [row.name for row in kept if not row.replaced_by],
        "overall": _row(overall) if overall and gain else None,
        "saved": ledger.servers_saved(gain, objective, servers) if gain and saves else None,
        "refuted": refuted and _row(refuted),
        "entries": list(map(_entry, entries)),
        "ledger_chart": side_by_side([entry.gain for entry in entries]),
        "controls": list(dict.fromkeys(control for review in reviews for control in review.controls)),
        "daily_work": list(dict.fromkeys(remark.text for review in reviews for remark in review.daily_work)),
        "undo": ledger.undo_command(group.canaries, steps) if any(step.states for step in steps) else None,
        "own_undo": {step.name: step.own.undo for step in steps if step.own},
        "earlier": before and ledger.comparison(standing, group, before),
        "forecast": standing.canaries[group.canaries[0]].plan.forecast,
        "foreseen": comparisons(standing, group),
        "rows": list(map(_row, group.rows)),
        "chart": waterfall(group.rows, 1 if measure.more_is_better else -1),
    }


def _entry(entry: ledger.Entry) -> dict[str, Any]:
    gain = entry.gain
    return {
        **vars(entry),
        "cves": entry.cves,
        "style": "undone" if not entry.is_taken else "weakened" if entry.protection else "kept",
        "gain": percent(gain.estimate) if gain else "-",
        "interval": interval(gain) if gain else "-",
        "at_most": gain and f"{max(gain.high, 0):.1f}%",
    }


def _row(row: Row) -> dict[str, Any]:
    verdict = row.verdict
    best = max((sample.figures.requests_per_second for sample in row.samples), default=0)
    return {
        **vars(row),
        **vars(verdict),
        "details": row.step.details if row.step else [],
        **dict(zip(("before", "after", "gain", "interval"), row.figures(), strict=True)),
        "style": "total" if row.name == TOTAL else "kept" if row.kept else "undone",
        "confidence": verdict.confidence and f"{100 * verdict.confidence:.4g}%",
        "measures": [_measured(one, row, verdict.level) for one in row.measures] if verdict.level else [],
        "prices": list(row.price_rows()),
        "price_confidence": row.priced and f"{100 * row.priced.confidence:.3g}%",
        "pairs": len(row.pairs),
        "rounds": len(row.rounds.whole),
        "answers": {side: [f"{one.request}: {told(one)}" for one in answers_of(row.samples, side)] for side in SIDES},
        "samples": [
            {**vars(one), **vars(one.figures), "share": round(100 * one.figures.requests_per_second / best, 1)}
            for one in row.samples
        ],
        "flames": {side: graph for side, profiles in row.profiles.items() if (graph := flame(profiles))},
    }


def _measured(measure: Measure, row: Row, level: float) -> list[str]:
    return [measure.title, *map(measure.shown, row.sides(measure)), with_interval(row.change(measure).at(level))]
