"""Everything that report.html shows, with all text escaped: Ansible ignores Jinja's autoescape."""

from __future__ import annotations

from typing import Any

from ...module_utils._measure.profile.perf import BLIND_SPOTS
from .._codec import plain
from .._tune.answers import answers_of, told
from .._tune.decision import decision_text
from .._tune.measures import ALL, OBJECTIVES, Measure, Pair
from .._tune.model import SIDES, TOTAL
from .._tune.standing import Standing, left_in_hand
from .flame import flame
from .groups import Group, Row, groups
from .html import escaped
from .tables import interval, percent, verdict_figures
from .waterfall import waterfall


def page(standing: Standing) -> object:
    measure = OBJECTIVES[standing.settings.objective]
    shown = [_group(group, measure) for group in groups(standing)]
    profiled = any(row["flames"] for group in shown for row in group["rows"])
    content = {
        **{key: getattr(standing, key) for key in ("started", "resumed", "finished", "failure", "settings")},
        "left_in_hand": left_in_hand(standing),
        "groups": shown,
        "decision": decision_text(standing),
        "blind_spots": BLIND_SPOTS if profiled else [],
    }
    return escaped(plain(content))


def _group(group: Group, measure: Measure) -> dict[str, Any]:
    kept = [row for row in group.rows if row.kept]
    # A single kept step was itself measured against the baseline.
    overall = kept[0] if len(kept) == 1 else group.rows[-1] if group.rows[-1].name == TOTAL else None
    return {
        **vars(group),
        "kept": [row.name for row in kept if not row.replaced_by],
        "own": [row.name for row in kept if row.is_own],
        "given_up": [loss for row in kept if not row.replaced_by for loss in row.gives_up],
        "overall": _row(overall, measure) if overall and overall.verdict.gain_percent else None,
        "rows": [_row(row, measure) for row in group.rows],
        "chart": waterfall(group.rows, 1 if measure.more_is_better else -1),
    }


def _row(row: Row, measure: Measure) -> dict[str, Any]:
    verdict = row.verdict
    best = max((sample.figures.requests_per_second for sample in row.samples), default=0)
    return {
        **{key: getattr(row, key) for key in ("name", "states", "accepted", "kept", "changes", "gives_up")},
        **{key: getattr(row, key) for key in ("replaced_by", "alternated")},
        **{key: getattr(verdict, key) for key in ("verdict", "reason")},
        **dict(zip(("before", "after", "gain", "interval"), verdict_figures(row, measure), strict=True)),
        "style": "total" if row.name == TOTAL else "kept" if row.kept else "undone",
        "confidence": verdict.confidence and f"{100 * verdict.confidence:.4g}%",
        "measures": [_measured(one, row.pairs, verdict.level) for one in ALL] if verdict.level else [],
        "pairs": len(row.pairs),
        "answers": {side: [f"{one.request}: {told(one)}" for one in answers_of(row.samples, side)] for side in SIDES},
        "samples": [
            {**vars(one), **vars(one.figures), "share": round(100 * one.figures.requests_per_second / best, 1)}
            for one in row.samples
        ],
        "flames": {side: graph for side, profiles in row.profiles.items() if (graph := flame(profiles))},
    }


def _measured(measure: Measure, pairs: list[Pair], level: float) -> list[str]:
    change = measure.change(pairs, level)
    return [
        measure.title,
        *map(measure.shown, measure.means(pairs)),
        f"{percent(change.estimate)} ({interval(change)})",
    ]
