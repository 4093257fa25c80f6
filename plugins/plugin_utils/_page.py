"""Everything that report.html shows, with all text escaped: Ansible ignores Jinja's autoescape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._measure.profile.perf import BLIND_SPOTS
from ._flame import flame
from ._groups import groups
from ._html import escaped
from ._results import decision_text, left_in_hand, plain
from ._tables import percent, step_figures
from ._waterfall import waterfall


def page(results: Mapping[str, Any]) -> object:
    stored = plain(results)
    shown = [_group(group) for group in groups(stored)]
    profiled = any(step["flames"] for group in shown for step in group["rows"])
    return escaped(
        {
            **{key: stored[key] for key in ("started", "resumed", "finished", "failure", "settings")},
            "left_in_hand": left_in_hand(stored),
            "groups": shown,
            "decision": decision_text(stored),
            "blind_spots": BLIND_SPOTS if profiled else [],
        }
    )


def _group(group: Mapping[str, Any]) -> dict[str, Any]:
    kept = [step for step in group["steps"] if step["kept"]]
    rows = [_step(step) for step in [*group["steps"], *([group["total"]] if group["total"] else [])]]
    # A single kept step was itself measured against the baseline.
    overall = kept[0] if len(kept) == 1 else group["total"]
    return {
        **{key: group[key] for key in ("canaries", "machine", "loads", "notes")},
        "kept": [step["name"] for step in kept],
        "given_up": [loss for step in kept for loss in step["gives_up"]],
        "overall": _step(overall) if overall and overall["gain_percent"] else None,
        "rows": rows,
        "chart": waterfall(group["steps"], group["total"]),
    }


def _step(step: Mapping[str, Any]) -> dict[str, Any]:
    before, after, gain, interval = step_figures(step)
    p99 = step["p99_change_percent"]
    flames = {side: graph for side, profiles in step["profiles"].items() if (graph := flame(profiles))}
    rates = [sample["requests_per_second"] for sample in step["samples"]]
    return {
        **{key: step[key] for key in ("name", "states", "verdict", "reason", "kept", "changes", "gives_up", "medians")},
        "style": "total" if step["name"] == "total" else "kept" if step["kept"] else "undone",
        "accepted": sorted(
            {risk for options in step.get("options", {}).values() for risk in options.get("accept", [])}
        ),
        "before": before,
        "after": after,
        "gain": gain,
        "interval": interval,
        "confidence": step["gain_percent"] and f"{100 * step['gain_percent']['confidence']:.4g}%",
        "p99_change": p99 and f"{percent(p99['estimate'])} ({percent(p99['low'])} to {percent(p99['high'])})",
        "samples": [
            {**sample, "share": round(100 * sample["requests_per_second"] / max(rates), 1)}
            for sample in step["samples"]
        ],
        "flames": flames,
    }
