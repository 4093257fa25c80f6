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
        "recreate": sorted({container for result in every for container in result["pending"]["recreate"]}),
        "security_opts": {name: options for result in every for name, options in _security_opts(result).items()},
        "security_opts_in_force": {name: options for result in every for name, options in _in_force(result).items()},
        "options": {name: result["options"] for name, result in results.items()},
        "journalled": {name: result.get("applied_at") for name, result in results.items() if result["earlier_state"]},
    }


def due(outcome: Mapping[str, Any], allowed: Mapping[str, bool], repeat: Mapping[str, Any]) -> dict[str, Any]:
    """What to do now. `repeat` asks for it even with nothing pending, so that tune treats both sides alike."""
    if outcome["previewed"]:
        return {"reboot": False, "restart": [], "recreate": {}}
    reboot = bool(allowed["reboot"] and (outcome["reboot"] or repeat.get("reboot")))
    services = sorted({*outcome["restart"], *repeat.get("restart", [])})
    # The plan's options serve for a container that is gone, and in no journal.
    options = {**repeat.get("security_opts", {}), **outcome["security_opts"]}
    wanted = {*outcome["recreate"], *repeat.get("recreate", [])}
    containers = {name: options[name] for name in sorted(wanted) if name in options}
    return {
        "reboot": reboot,
        "restart": services if allowed["restart"] and not reboot else [],
        "recreate": containers if allowed["recreate"] else {},
    }


def lost_connection(results: Mapping[str, Mapping[str, Any]]) -> str:
    lost = [results[name] for name in results if results[name].get("unreachable")]
    return f"The connection broke: {cause(lost[0])}" if lost else ""


def cause(failed: Mapping[str, Any]) -> str:
    """A failed task's own words, as a sentence."""
    text = " ".join(str(failed.get("stderr") or failed.get("msg") or "A task failed").split())
    return text if text.endswith(".") else f"{text}."


def without_effect(outcome: Mapping[str, Any], done: Mapping[str, Any]) -> str:
    """What a reboot, restart or recreation should have settled and did not; empty if all is well."""
    if done["reboot"] and outcome["reboot"]:
        return (
            "The host rebooted, but not into the state that was set. Compare /proc/cmdline with the boot menu: "
            "another entry or another loader may be in use."
        )
    stuck = [service for service in outcome["restart"] if done["reboot"] or service in done["restart"]]
    if stuck:
        return f"{', '.join(stuck)} was restarted, yet processes from before the change remain. Check its KillMode."
    stuck = [container for container in outcome["recreate"] if container in done["recreate"]]
    if stuck:
        return (
            f"Your seccomp_recreate_tasks ran, yet {', '.join(stuck)} is not as asked. "
            "They must remove the container and make it anew, with seccomp_security_opts."
        )
    return ""


def still_needed(outcome: Mapping[str, Any]) -> list[str]:
    needs = ["a reboot (hotpath_allow_reboot=true)"] if outcome["reboot"] else []
    if outcome["restart"]:
        needs.append(f"a restart of {', '.join(outcome['restart'])} (hotpath_allow_restart=true)")
    if outcome["recreate"]:
        containers = ", ".join(outcome["recreate"])
        needs.append(f"new containers for {containers} (seccomp_recreate_tasks and hotpath_allow_restart=true)")
    return needs


def _security_opts(result: Mapping[str, Any]) -> dict[str, list[str]]:
    """What each container should be made with. One that needs no change keeps what it has."""
    return {**_in_force(result), **result.get("security_opts", {})}


def _in_force(result: Mapping[str, Any]) -> dict[str, list[str]]:
    containers = result["after"].get("containers", {})
    return {name: containers[name]["security_opts"] for name in containers if containers[name]["exists"]}
