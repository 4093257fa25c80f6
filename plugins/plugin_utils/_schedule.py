"""What tune will do, fixed before it changes anything."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._core.errors import Refusal


def scheduled(
    step: Mapping[str, Any], preview: Mapping[str, Any], allowed: Mapping[str, bool], pairs: int
) -> dict[str, Any]:
    """The step with its plan and the order of its samples, or a refusal if it could not be carried through."""
    name = step["name"]
    if preview["journalled"]:
        raise Refusal(
            f"{', '.join(preview['journalled'])} is already switched on this host, so there is no baseline. "
            "Run hotpath.linux.restore first, which undoes every switch, or leave it out of hotpath_steps."
        )
    changes = bool(preview["changes"])
    reboot, restart = changes and preview["reboot"], list(preview["restart"]) if changes else []
    if reboot and not allowed["reboot"]:
        raise Refusal(f"The step {name} reboots the host for each sample. Set hotpath_allow_reboot=true to allow that.")
    if restart and not reboot and not allowed["restart"]:
        raise Refusal(
            f"The step {name} restarts {', '.join(restart)} for each sample. "
            "Set hotpath_allow_restart=true to allow that."
        )
    recreate = list(preview["recreate"]) if changes else []
    if recreate and not allowed["recreate"]:
        raise Refusal(
            f"The step {name} needs new containers for each sample: {', '.join(recreate)}. "
            "Name the tasks that recreate them in seccomp_recreate_tasks, and set hotpath_allow_restart=true."
        )
    if changes and "syscall_audit" in step["states"] and not (reboot or restart or recreate):
        raise Refusal("The audit rule binds only new processes. Name the running API in hotpath_services.")
    return {
        **step,
        "options": preview["options"],
        "changes": preview["changes"],
        "gives_up": preview["gives_up"] if changes else [],
        "repeat": {"reboot": reboot, "restart": restart, "recreate": recreate},
        "security_opts": {name: preview["security_opts_in_force"][name] for name in recreate},
        "order": abba(pairs) if changes else [],
    }


def abba(pairs: int) -> list[dict[str, Any]]:
    """Every other pair is reversed, so that a host which drifts favours neither side."""
    return [
        {"pair": pair, "side": side}
        for pair in range(1, pairs + 1)
        for side in (("before", "after") if pair % 2 else ("after", "before"))
    ]


def total_of(kept: Sequence[Mapping[str, Any]], pairs: int) -> dict[str, Any]:
    """The kept steps as one, to be measured against the host as it was found."""
    repeats = [step["repeat"] for step in kept]
    lists = {kind: sorted({name for one in repeats for name in one[kind]}) for kind in repeats[0] if kind != "reboot"}
    return {
        "name": "total",
        "states": {name: state for step in kept for name, state in step["states"].items()},
        "baseline": {name: state for step in reversed(kept) for name, state in step["baseline"].items()},
        "repeat": {"reboot": any(one["reboot"] for one in repeats), **lists},
        "security_opts": {name: options for step in kept for name, options in step["security_opts"].items()},
        "order": abba(pairs),
    }


def undo_of(*steps: Mapping[str, Any]) -> dict[str, Any]:
    """What a failed restart left down, or a failed recreation removed, is pending nowhere. So ask for it."""
    step = total_of(steps, pairs=0)
    # On the side before the change there is no journal, so only the plan knows how a removed container was made.
    repeat = {**step["repeat"], "reboot": False, "security_opts": step["security_opts"]}
    return {"states": step["baseline"], "repeat": repeat}


def remaining(step: Mapping[str, Any], side: str, profiled: bool) -> list[dict[str, Any]]:
    """The samples still to take on a host that is now on `side`, each with the states to pass through first."""
    states = {"before": step["baseline"], "after": step["states"]}
    unprofiled = set(states) - set(step["profiles"]) if profiled else set()
    slots = []
    for slot in step["order"][len(step["samples"]) :]:
        # Two samples that shared one switch would not be independent, and would make the interval too narrow.
        detour = slot["side"] == side and not any(step["repeat"].values())
        side = slot["side"]
        path = [states["after" if side == "before" else "before"]] if detour else []
        slots.append({**slot, "path": [*path, states[side]], "profile": side in unprofiled})
        unprofiled.discard(side)
    return slots
