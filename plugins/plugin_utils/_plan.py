"""From the canaries' previews, and what an earlier run left, to the results that a tuning starts with."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._core.errors import Refusal
from . import _schedule
from ._results import RESULTS_VERSION
from ._verdict import UNJUDGED

Stored = dict[str, Any]
Plans = Mapping[str, Mapping[str, Any]]

AFRESH = "run hotpath.linux.restore on its canaries, then tune with -e hotpath_resume=false"


def leftovers(earlier: Stored | None, asked: Mapping[str, list[dict[str, Any]]]) -> dict[str, dict[str, Any]]:
    """By canary, the undo of what an interrupted run may have left switched."""
    undo = {
        name: record["in_hand"] for name, record in (earlier or {"hosts": {}})["hosts"].items() if record["in_hand"]
    }
    for name in undo:
        states = undo[name]["states"]
        if not set(states) <= {switch for step in asked.get(name, []) for switch in step["states"]}:
            raise Refusal(
                f"An interrupted tuning may have left {', '.join(states)} switched on {name}. "
                f"Tune the same hosts and steps to resume it, or {AFRESH}."
            )
    return undo


def begin(earlier: Stored | None, plans: Plans, now: str) -> tuple[Stored, list[str]]:
    """The results to go on with, and a remark on the earlier ones."""
    settings, *others = [(plan["settings"], [step["name"] for step in plan["asked"]]) for plan in plans.values()]
    if any(other != settings for other in others):
        raise Refusal(
            "The canaries differ in hotpath_steps, hotpath_pairs, hotpath_min_gain_percent or hotpath_keep. "
            "Give them the same, or tune them apart."
        )
    remarks = []
    if earlier and not earlier["finished"]:
        if not (difference := _difference(earlier, plans)):
            records = {name: _record(name, plan, earlier["hosts"][name]) for name, plan in plans.items()}
            resumed = {**earlier, "resumed": [*earlier["resumed"], now], "failure": None, "hosts": records}
            return resumed, [f"Resuming the tuning of {earlier['started']}. To start afresh: {AFRESH}."]
        remarks.append(f"Not resuming the tuning of {earlier['started']}, because {difference} changed.")
    return {
        "version": RESULTS_VERSION,
        "started": now,
        "resumed": [],
        "finished": None,
        "failure": None,
        "settings": settings[0],
        "hosts": {name: _record(name, plan, None) for name, plan in plans.items()},
    }, remarks


def unmeasured(step: Mapping[str, Any]) -> dict[str, Any]:
    return {**step, **UNJUDGED, "kept": False, "samples": [], "profiles": {}}


def hardware_of(machine: Mapping[str, Any]) -> tuple[object, ...]:
    return tuple(machine[key] for key in ("architecture", "cpu_model", "cpus", "kernel"))


def _difference(earlier: Stored, plans: Plans) -> str | None:
    if set(earlier["hosts"]) != set(plans):
        return "the canaries"
    for name, plan in plans.items():
        record = earlier["hosts"][name]
        steps = [
            (step["states"], preview["options"]) for step, preview in zip(plan["asked"], plan["previews"], strict=True)
        ]
        compared = {
            "the settings": (earlier["settings"], plan["settings"]),
            "the load": (record["load"], plan["load"]),
            "the steps": ([(step["states"], step["options"]) for step in record["steps"]], steps),
            f"the CPU or kernel of {name}": (hardware_of(record["machine"]), hardware_of(plan["machine"])),
        }
        for what, (old, new) in compared.items():
            if old != new:
                return what
    return None


def _record(name: str, plan: Mapping[str, Any], earlier: Mapping[str, Any] | None) -> dict[str, Any]:
    steps = []
    for index, (asked, preview) in enumerate(zip(plan["asked"], plan["previews"], strict=True)):
        old = earlier["steps"][index] if earlier else None
        if old and old["kept"]:
            # It is in force, so a preview shows nothing; yet the total will switch it again.
            preview = {
                **preview,
                **old["repeat"],
                "changes": old["changes"],
                "gives_up": old["gives_up"],
                "journalled": [],
            }
        try:
            step = unmeasured(_schedule.scheduled(asked, preview, plan["allowed"], plan["settings"]["pairs"]))
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}") from None
        steps.append(_resumed(old) if old and old["order"] == step["order"] else step)
    return {
        "machine": plan["machine"],
        "load": plan["load"],
        "profile_problem": plan["profile_problem"],
        "in_hand": None,
        "steps": steps,
        "total": _resumed(earlier["total"]) if earlier and earlier["total"] else None,
    }


def _resumed(step: Mapping[str, Any]) -> dict[str, Any]:
    """A failed step starts again, as its cause was mended since. Half a pair goes: its other half would come late."""
    if step["verdict"] == "invalid":
        return unmeasured(step)
    return {**step, "samples": step["samples"][: len(step["samples"]) // 2 * 2]}
