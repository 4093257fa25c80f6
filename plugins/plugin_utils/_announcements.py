"""What tune says while it runs."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from statistics import median
from typing import Any

from . import _schedule
from ._tables import step_figures

# Guesses, which the plan states. Progress goes by the real pace.
_SWITCH_SECONDS = 5
_REBOOT_SECONDS = 90


def plan(stored: Mapping[str, Any]) -> list[str]:
    lines, seconds, most = [], 0.0, 0.0
    for canary, record in stored["hosts"].items():
        for step in record["steps"]:
            lines.append(f"{canary}, {step['name']}: {_work(step)}")
            seconds += _seconds(step, record)
        measured = [step for step in record["steps"] if step["order"]]
        if len(measured) > 1 and stored["settings"]["keep"] != "none":
            total = record["total"] or {
                **_schedule.total_of(measured, stored["settings"]["pairs"]),
                "samples": [],
                "profiles": {},
            }
            lines.append(f"{canary}, total, if two steps or more are kept: {_work(total)}")
            most += _seconds(total, record)
        if record["profile_problem"]:
            lines.append(f"{canary} gets no kernel profile. {record['profile_problem']}")
    expected = f"Expected time: about {duration(seconds)}" + (
        f", and up to {duration(most)} for the total" if most else ""
    )
    return [*lines, f"{expected}, at {_SWITCH_SECONDS} s for a switch and {_REBOOT_SECONDS} s for a reboot."]


def progress(canary: str, step: Mapping[str, Any]) -> str:
    samples, planned = step["samples"], len(step["order"])
    line = (
        f"{canary}, {step['name']}: sample {len(samples)} of {planned} ({samples[-1]['side']}), "
        f"{samples[-1]['requests_per_second']:,.0f} requests a second"
    )
    if 2 < len(samples) < planned:
        pace = median(later["at"] - earlier["at"] for earlier, later in pairwise(samples))
        line += f"; about {duration(pace * (planned - len(samples)))} to go"
    # Said at once, so that nobody waits hours for figures that the set-up spoils.
    said = {warning for sample in samples[:-1] for warning in sample["warnings"]}
    return ". ".join([line, *(warning.rstrip(".") for warning in samples[-1]["warnings"] if warning not in said)])


def verdict(step: Mapping[str, Any]) -> str:
    _, _, gain, interval = step_figures(step)
    figures = f", {gain} ({interval})" if step["gain_percent"] else ""
    return f"{', '.join(step['canaries'])}, {step['name']}: {step['verdict']}{figures}. {step['reason'] or ''}".strip()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _work(step: Mapping[str, Any]) -> str:
    count = len(step["order"]) - len(step["samples"])
    if not count:
        return "measured already" if step["order"] else "nothing to change"
    repeat = step["repeat"]
    each = ["reboots"] if repeat["reboot"] else []
    if repeat["restart"] and not repeat["reboot"]:
        each.append(f"restarts of {', '.join(repeat['restart'])}")
    if repeat["recreate"]:
        each.append(f"new containers for {', '.join(repeat['recreate'])}")
    work = f"up to {_interruptions(step)} {' and as many '.join(each)}" if each else "no restart or reboot"
    return f"{count} samples, with {work}"


def _interruptions(step: Mapping[str, Any]) -> int:
    """One for each sample, one to keep the step, and one to go back where the last sample left it switched."""
    return len(step["order"]) - len(step["samples"]) + 1 + int(step["order"][-1]["side"] == "after")


def _seconds(step: Mapping[str, Any], record: Mapping[str, Any]) -> float:
    load = record["load"]
    slots = _schedule.remaining(step, "before", profiled=not record["profile_problem"])
    loads = sum(1 + slot["profile"] for slot in slots) * (load["warmup"] + load["runs"] * load["duration"])
    reboots = _interruptions(step) if slots and step["repeat"]["reboot"] else 0
    return float(loads + sum(len(slot["path"]) for slot in slots) * _SWITCH_SECONDS + reboots * _REBOOT_SECONDS)
