"""What tune will do, fixed before it changes anything."""

from __future__ import annotations

from collections.abc import Mapping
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
            "Run hotpath.linux.restore first, or leave it out of hotpath_steps."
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
        "order": abba(pairs) if changes else [],
    }


def abba(pairs: int) -> list[dict[str, Any]]:
    """Every other pair is reversed, so that a host which drifts favours neither side."""
    return [
        {"pair": pair, "side": side}
        for pair in range(1, pairs + 1)
        for side in (("before", "after") if pair % 2 else ("after", "before"))
    ]


def announcement(step: Mapping[str, Any]) -> str:
    if not step["order"]:
        return f"{step['name']}: nothing to change"
    repeat = step["repeat"]
    each = "a reboot" if repeat["reboot"] else f"a restart of {', '.join(repeat['restart'])}"
    interrupts = repeat["reboot"] or repeat["restart"]
    return f"{step['name']}: {len(step['order'])} samples" + (f", each after {each}" if interrupts else "")
