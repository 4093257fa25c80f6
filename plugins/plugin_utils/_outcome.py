"""Several switches' results as one, and the restarts and reboot that follow from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def combined(results: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    # A list, because the values() of Ansible's lazy mappings can be walked only once.
    every = list(results.values())
    return {
        "previewed": any(result["previewed"] for result in every),
        "changes": [change for result in every for change in result["changes"]],
        "gives_up": [loss for result in every for loss in result["gives_up"]],
        "reboot": any(result["pending"]["reboot"] for result in every),
        "restart": sorted({service for result in every for service in result["pending"]["restart"]}),
        "options": {name: result["options"] for name, result in results.items()},
        "journalled": [name for name, result in results.items() if result["earlier_state"]],
    }


def due(outcome: Mapping[str, Any], allowed: Mapping[str, bool], repeat: Mapping[str, Any]) -> dict[str, Any]:
    """What to do now. `repeat` asks for it even with nothing pending, so that tune treats both sides alike."""
    if outcome["previewed"]:
        return {"reboot": False, "restart": []}
    reboot = bool(allowed["reboot"] and (outcome["reboot"] or repeat.get("reboot")))
    services = sorted({*outcome["restart"], *repeat.get("restart", [])})
    return {"reboot": reboot, "restart": services if allowed["restart"] and not reboot else []}


def without_effect(outcome: Mapping[str, Any], done: Mapping[str, Any]) -> str:
    """What a reboot or restart should have settled and did not; empty if all is well."""
    if done["reboot"] and outcome["reboot"]:
        return (
            "The host rebooted, but not into the state that was set. Compare /proc/cmdline with the boot menu: "
            "another entry or another loader may be in use."
        )
    stuck = [service for service in outcome["restart"] if done["reboot"] or service in done["restart"]]
    if stuck:
        return f"{', '.join(stuck)} was restarted, yet processes from before the change remain. Check its KillMode."
    return ""


def still_needed(outcome: Mapping[str, Any]) -> list[str]:
    needs = ["a reboot (hotpath_allow_reboot=true)"] if outcome["reboot"] else []
    if outcome["restart"]:
        needs.append(f"a restart of {', '.join(outcome['restart'])} (hotpath_allow_restart=true)")
    return needs
