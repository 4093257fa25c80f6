"""What a run has changed on a host before it failed, how to take that back, and how that ended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Results = Mapping[str, Mapping[str, Any]]
Round = Mapping[str, Mapping[str, Any]]


def touched(survey: Mapping[str, Any], latest: Results, first: Results, due: Mapping[str, Any]) -> list[str]:
    """`first` are the results from before the reboot or restart; empty where the run did not get that far."""
    return [
        name
        for name in latest
        if not survey["plans"][name]["idle"]
        if _may_have_written(latest[name]) or (name in first and (first[name]["changed"] or _settled(first[name], due)))
    ]


def reverted(latest: Results) -> list[str]:
    """Those that failed, and took their change back themselves."""
    return [name for name in latest if latest[name].get("reverted")]


def rounds(survey: Mapping[str, Any], switches: Sequence[str], harmed: bool) -> list[dict[str, Any]]:
    """Each round names switches, the last one first, with their parameters.

    A protection that has returned is removed again only where that `harmed` a service which was healthy.
    """
    plans = {name: survey["plans"][name] for name in reversed(list(switches))}
    ways = {name: list(plan["way_back"]) for name, plan in plans.items() if harmed or not plan["protects"]}
    count = max(map(len, ways.values()), default=0)
    return [{name: way[index] for name, way in ways.items() if index < len(way)} for index in range(count)]


def states_in(one: Round) -> dict[str, str]:
    return {name: one[name]["state"] for name in one}


def ending(
    stage: str,
    causes: Sequence[str],
    switches: Sequence[str],
    taken: Sequence[Round],
    reverted: Sequence[str],
    survey: Mapping[str, Any],
) -> dict[str, Any]:
    """`stage` is how far the way back got. A `sound` host may serve again; a change that `stays` needs a restore."""
    first, second = [*causes, ""][:2]
    undone = [name for name in switches if any(name in one for one in taken)]
    staying = [name for name in switches if name not in (*undone, *reverted)]
    if stage == "reaching":
        left = f"This run's change of {', '.join(switches)} may be in force." if switches else "It was not changed."
        return _ended("lost", f"{first} The host does not answer. {left}", stays=bool(switches))
    if stage == "undoing":
        return _ended("failed", f"{first} Undoing this run's changes failed too: {second}", stays=True)
    if not switches:
        return _ended("untouched", f"{first} This run changed nothing there.")
    weakened = [name for name in switches if name not in staying and survey["plans"][name]["protects"]]
    loss = f" So the protection of {', '.join(weakened)} is still off." if weakened else ""
    if staying:
        kept = f"{first} This run did not undo {', '.join(staying)}, since that could remove a protection."
        return _ended("failed", f"{kept}{loss} inspect shows what is in force.")
    told = f"{first} This run's changes ({', '.join(switches)}) were undone.{loss}"
    return _ended("undone", told, True) if stage == "ended" else _ended("undone", f"{told} After that: {second}")


def _ended(outcome: str, reason: str, sound: bool = False, stays: bool = False) -> dict[str, Any]:
    return {"outcome": outcome, "reason": reason, "sound": sound, "stays": stays}


def _may_have_written(result: Mapping[str, Any]) -> bool:
    """A refusal wrote nothing. It may come from another run's lock, and that run's change is not ours to undo."""
    if result.get("previewed") or result.get("refused"):
        return False
    return bool(result.get("changed") or result.get("failed") or result.get("unreachable"))


def _settled(result: Mapping[str, Any], due: Mapping[str, Any]) -> bool:
    """Whether this run brought a change into effect that an earlier one had left pending."""
    pending = result["pending"]
    return any(pending[kind] and (due[kind] or due["reboot"]) for kind in ("reboot", "restart", "recreate"))
