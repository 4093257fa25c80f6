"""From the canaries' previews, and what an earlier run left, to the results that a tuning starts with."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._core.errors import Refusal
from . import _schedule
from ._likeness import differing, hardware_of, load_of, shared_variables_of, variables_of
from ._results import RESULTS_VERSION
from ._verdict import UNJUDGED

Stored = dict[str, Any]
Plans = Mapping[str, Mapping[str, Any]]

AFRESH = (
    "run hotpath.linux.restore on its canaries, which undoes every switch there, then tune with -e hotpath_resume=false"
)
# A sample holds only for a step that is the same in these.
_WORK = ("order", "repeat", "changes", "security_opts")


def leftovers(earlier: Stored | None, asked: Mapping[str, list[dict[str, Any]]]) -> dict[str, dict[str, Any]]:
    """By canary, the undo of what an interrupted run may have left switched."""
    undo = {
        name: {**record["in_hand"], "applied_at": record["applied_at"]}
        for name, record in (earlier or {"hosts": {}})["hosts"].items()
        if record["in_hand"]
    }
    for name in undo:
        states = undo[name]["states"]
        if not set(states) <= {switch for step in asked.get(name, []) for switch in step["states"]}:
            raise Refusal(
                f"An interrupted tuning may have left {', '.join(states)} switched on {name}. "
                f"Tune the same hosts and steps to resume it, or {AFRESH}."
            )
    return undo


def require_ours(leftover: Mapping[str, Any], previews: Mapping[str, Mapping[str, Any]]) -> None:
    """Someone may have restored the canary since the interruption, and then switched it on purpose."""
    for switch in leftover["states"]:
        state, applied_at = previews[switch]["earlier_state"], previews[switch]["applied_at"]
        if state not in (None, "original") and not _is_ours(leftover, switch, applied_at):
            others = ", ".join(name for name in leftover["states"] if name != switch)
            # A fresh start forgets what the interrupted tuning had in hand.
            first = f"put {others} back with state=original, " if others else ""
            raise Refusal(
                f"{switch} is switched, and the interrupted tuning has no record of that change, so tune leaves it. "
                "To resume, run hotpath.linux.restore, which undoes every switch, and then tune again. "
                f"To keep it, {first}leave it out of hotpath_steps and tune with -e hotpath_resume=false."
            )


def begin(earlier: Stored | None, plans: Plans, now: str) -> tuple[Stored, list[str]]:
    """The results to go on with, and remarks on the earlier ones."""
    _require_alike(plans)
    remarks = []
    if earlier and not earlier["finished"]:
        if not (difference := _difference(earlier, plans)):
            return _resume(earlier, plans, now)
        remarks.append(f"Not resuming the tuning of {earlier['started']}, because {difference} changed.")
        for name, plan in plans.items():
            if switched := [switch for preview in plan["previews"] for switch in preview["journalled"]]:
                raise Refusal(
                    f"{remarks[0]} Every step must be measured again, but {', '.join(switched)} is still switched on "
                    f"{name}. Run hotpath.linux.restore on the canaries, then tune again."
                )
    return {
        "version": RESULTS_VERSION,
        "started": now,
        "resumed": [],
        "finished": None,
        "failure": None,
        "settings": next(iter(plans.values()))["settings"],
        "hosts": {name: _record(name, plan, plan["previews"]) for name, plan in plans.items()},
    }, remarks


def unmeasured(step: Mapping[str, Any]) -> dict[str, Any]:
    return {**step, **UNJUDGED, "kept": False, "samples": [], "profiles": {}}


def _is_ours(record: Mapping[str, Any], switch: str, applied_at: object) -> bool:
    return applied_at is not None and applied_at == record["applied_at"].get(switch)


def _asked(plan: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{**step, "options": one["options"]} for step, one in zip(plan["asked"], plan["previews"], strict=True)]


def _require_alike(plans: Plans) -> None:
    def shared(plan: Mapping[str, Any]) -> dict[str, object]:
        return {
            "hotpath_steps": [step["name"] for step in plan["asked"]],
            **{f"hotpath_{name}": value for name, value in plan["settings"].items()},
            **{name: value for step in _asked(plan) for name, value in shared_variables_of(step).items()},
        }

    first, *others = plans
    for other in others:
        if names := differing(shared(plans[first]), shared(plans[other])):
            raise Refusal(
                f"{first} and {other} differ in {', '.join(names)}, and one decision cannot hold both. "
                "Give them the same, or tune them apart, each with its own hotpath_results_dir."
            )


def _difference(earlier: Stored, plans: Plans) -> str | None:
    if set(earlier["hosts"]) != set(plans):
        return "the canaries"
    for name, plan in plans.items():
        record = earlier["hosts"][name]
        if hardware_of(record["machine"]) != hardware_of(plan["machine"]):
            return f"the CPU or kernel of {name}"
        if [step["name"] for step in record["steps"]] != [step["name"] for step in plan["asked"]]:
            return "the steps"
        compared = [
            ("the settings", earlier["settings"], plan["settings"]),
            ("the load", load_of(record["load"]), load_of(plan["load"])),
            *(
                ("the options", variables_of(old), variables_of(new))
                for old, new in zip(record["steps"], _asked(plan), strict=True)
            ),
        ]
        for what, old, new in compared:
            if names := differing(old, new):
                return f"{what} ({', '.join(names)})"
    return None


def _record(name: str, plan: Mapping[str, Any], previews: list[dict[str, Any]]) -> dict[str, Any]:
    try:
        steps = [
            unmeasured(_schedule.scheduled(asked, preview, plan["allowed"], plan["settings"]["pairs"]))
            for asked, preview in zip(plan["asked"], previews, strict=True)
        ]
    except Refusal as refusal:
        raise Refusal(f"{name}: {refusal}") from None
    return {
        "machine": plan["machine"],
        "load": plan["load"],
        "profile_problem": plan["profile_problem"],
        "in_hand": None,
        "applied_at": {},
        "steps": steps,
        "total": None,
    }


def _resume(earlier: Stored, plans: Plans, now: str) -> tuple[Stored, list[str]]:
    """Plans anew, and carries over the samples that still hold."""
    before = earlier["hosts"]
    records = {name: _record(name, plan, _previews_as_found(before[name], plan)) for name, plan in plans.items()}
    remarks = [f"Resuming the tuning of {earlier['started']}. To start afresh: {AFRESH}."]
    # Why the steps from here on have lost their base. Canaries share verdicts, so it holds for all of them.
    cause = None
    if measured_steps(before) != measured_steps(records):
        cause = "other steps have something to change now, which alters every interval"
    for index, asked in enumerate(next(iter(plans.values()))["asked"]):
        again = None
        for name, record in records.items():
            old, new = before[name]["steps"][index], record["steps"][index]
            in_force = bool(plans[name]["previews"][index]["journalled"])
            if cause and in_force:
                raise Refusal(
                    f"{name}: {asked['name']} is still switched, but must be measured again, because {cause}. "
                    "Run hotpath.linux.restore on the canaries, then tune again."
                )
            if reason := cause or _why_again(old, new):
                again = f"{asked['name']} starts again"
                remarks += [f"{name}, {again}, because {reason}."] if old["samples"] else []
            else:
                new.update(_in_whole_pairs(old), gives_up=new["gives_up"], kept=in_force)
        cause = cause or again
    for name, record in records.items():
        total = before[name]["total"]
        record["total"] = _in_whole_pairs(total) if total and total["verdict"] != "invalid" and not cause else None
        record["applied_at"] = before[name]["applied_at"]
    return {**earlier, "resumed": [*earlier["resumed"], now], "failure": None, "hosts": records}, remarks


def measured_steps(records: Mapping[str, Mapping[str, Any]]) -> int:
    return len({step["name"] for record in records.values() for step in record["steps"] if step["order"]})


def _previews_as_found(record: Mapping[str, Any], plan: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The preview of a step that this tuning has in force shows nothing; yet the total will switch it again."""
    previews = []
    for step, preview in zip(record["steps"], plan["previews"], strict=True):
        journalled = preview["journalled"]
        if step["kept"] and journalled and all(_is_ours(record, *entry) for entry in journalled.items()):
            found = {"changes": step["changes"], "gives_up": step["gives_up"], "journalled": {}}
            preview = {**preview, **step["repeat"], **found, "security_opts_in_force": step["security_opts"]}
        previews.append(preview)
    return previews


def _why_again(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    if old["verdict"] == "invalid":
        return "it failed"
    return "what it changes or restarts is no longer the same" if any(old[key] != new[key] for key in _WORK) else None


def _in_whole_pairs(step: Mapping[str, Any]) -> dict[str, Any]:
    """Half a pair goes: its other half would come late."""
    return {**step, "samples": step["samples"][: len(step["samples"]) // 2 * 2]}
