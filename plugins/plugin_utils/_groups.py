"""The results as they are shown: canaries that were judged together appear once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ._likeness import hardware_of

Record = Mapping[str, Any]


def groups(stored: Mapping[str, Any]) -> list[dict[str, Any]]:
    alike: dict[object, dict[str, Record]] = defaultdict(dict)
    for canary, record in stored["hosts"].items():
        outcomes = [[step[key] for key in ("states", "verdict", "canaries", "kept")] for step in _all_steps(record)]
        alike[hardware_of(record["machine"]), repr(outcomes)][canary] = record
    return [_group(records) for records in alike.values()]


def _all_steps(record: Record) -> list[Record]:
    return [*record["steps"], *([record["total"]] if record["total"] else [])]


def _group(records: Mapping[str, Record]) -> dict[str, Any]:
    first = next(iter(records.values()))
    steps = [
        _merged(dict(zip(records, same, strict=True))) for same in zip(*map(_all_steps, records.values()), strict=True)
    ]
    total = steps.pop() if first["total"] else None
    notes = [warning for step in [*steps, *([total] if total else [])] for warning in _usual_warnings(step["samples"])]
    notes += [
        f"{name} has no kernel profile. {one['profile_problem']}"
        for name, one in records.items()
        if one["profile_problem"]
    ]
    notes += [
        f"{name}, {step['name']}, has no kernel profile. {problem}"
        for step in steps
        for name, problem in step["profile_problems"]
    ]
    if total and total["gain_percent"] and total["verdict"] != "faster":
        notes.append(
            "Together, the kept steps did not prove faster than the baseline. Look again before you roll them out."
        )
    return {
        "canaries": list(records),
        "machine": first["machine"],
        "loads": {canary: record["load"] for canary, record in records.items()},
        "steps": steps,
        "total": total,
        "notes": list(dict.fromkeys(notes)),
    }


def _merged(steps: Mapping[str, Record]) -> dict[str, Any]:
    first = next(iter(steps.values()))
    profiles = [(canary, side, one) for canary, step in steps.items() for side, one in step["profiles"].items()]
    return {
        **first,
        **{
            key: list(dict.fromkeys(line for step in steps.values() for line in step.get(key, [])))
            for key in ("changes", "gives_up")
        },
        "verdict": first["verdict"] or "not judged",
        "samples": [{"canary": canary, **sample} for canary, step in steps.items() for sample in step["samples"]],
        "profiles": {
            side: [one for _, its, one in profiles if its == side and "stacks" in one] for side in ("before", "after")
        },
        "profile_problems": [(canary, one["problem"]) for canary, _, one in profiles if "problem" in one],
    }


def _usual_warnings(samples: Sequence[Record]) -> list[str]:
    """Those of at least half the samples of a side."""
    sides = Counter(sample["side"] for sample in samples)
    seen = Counter((warning, sample["side"]) for sample in samples for warning in sample["warnings"])
    return [warning for (warning, side), count in seen.items() if 2 * count >= sides[side]]
