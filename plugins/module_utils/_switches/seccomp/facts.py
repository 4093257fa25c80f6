"""The seccomp fact: each process's mode, and what causes it."""

from __future__ import annotations

from typing import Any, Sequence

from ..._system.containers.model import BUILTIN, Container
from ..._system.systemd.processes import Process, is_filtered
from ..._system.systemd.services import Service
from .directives import in_force
from .observe import Observed

_WORDS = {True: "filtered", False: "unfiltered", None: "not running"}
LAUNCHES = (
    "only starts containers, which have filters of their own. Name those in containers (seccomp_containers in the "
    "playbooks)."
)


def describe(observed: Observed) -> dict[str, Any]:
    services = {service.unit.name: _service(service, observed) for service in observed.services}
    containers = _containers(observed)
    # A host may run hundreds of containers under the engine's default. The summary names those that were named.
    named = {**services, **{f"container {name}": containers[name] for name in observed.container_names}}
    words = {True: "", False: "not found", None: "unknown"}
    launchers = observed.launchers
    summaries = [
        f"{name} {'starts containers' if name in launchers else words[one['exists']] or _WORDS[one['filtered']]}"
        for name, one in named.items()
    ]
    engines = _engines(observed)
    if observed.with_default:
        summaries += [f"{name.capitalize()}'s default {one['profile'] or 'unknown'}" for name, one in engines.items()]
    running = [one for one in containers.values() if one["processes"]]
    # Once containers are named, they speak for the unit that starts them.
    counted = [one for name, one in named.items() if not (containers and name in launchers)]
    states = [one["filtered"] for one in [*counted, *running]]
    return {
        "summary": ", ".join(summaries) or "no service named",
        "costs_time": True if any(states) else False if states and None not in states else None,
        "init_is_filtered": observed.init_is_filtered,
        "tied_to_store_bypass": observed.tied_to_store_bypass,
        "services": services,
        "containers": containers,
        "engines": engines,
        "notes": [] if containers else [f"seccomp: {name} {LAUNCHES}" for name in launchers],
    }


def _service(service: Service, observed: Observed) -> dict[str, Any]:
    unit = service.unit
    directives = [one.name for one in in_force(unit.properties)] if unit.loaded else []
    cause = "DynamicUser" if unit.properties.get("DynamicUser") == "yes" else "directives" if directives else None
    live = _live([] if unit.name in observed.launchers else service.processes, cause, observed)
    return {"exists": unit.loaded, "directives": directives, **live}


def _containers(observed: Observed) -> dict[str, dict[str, Any]]:
    live = observed.engine.live if observed.engine else None
    missing = {"exists": None if live is None else False, "profile": None, "security_opts": None, "unit": None}
    result = {name: {**missing, **_live([], None, observed)} for name in observed.container_names}
    for one in live.containers if live else []:
        if observed.with_default or one.name in result:
            cause = None if one.unconfined else "profile"
            described = {"exists": True, "profile": _profile(one), "security_opts": one.security_opts}
            described["unit"] = one.unit.service if one.unit else None
            result[one.name] = {**described, **_live(one.processes, cause, observed)}
    return result


def _profile(container: Container) -> str:
    if container.own_profile is not None:
        return container.own_profile if container.unconfined or container.own_profile == BUILTIN else "custom"
    return "privileged" if container.privileged else "unconfined default" if container.unconfined else "default"


def _engines(observed: Observed) -> dict[str, dict[str, Any]]:
    unknown = dict.fromkeys(("installed", "running", "version", "profile", "live_restore", "problem"))
    if (engine := observed.engine) is None:
        return {name: {**unknown, "problem": problem} for name, problem in observed.problems.items()}
    live, version = engine.live, ".".join(map(str, engine.version)) or None
    told = {"profile": live.seccomp_profile, "live_restore": live.live_restore} if live else {}
    return {engine.name: {**unknown, "installed": engine.installed, "running": bool(live), "version": version, **told}}


def _live(processes: Sequence[Process], configured_cause: str | None, observed: Observed) -> dict[str, Any]:
    filtered = is_filtered(processes)
    cause = "PID 1" if observed.init_is_filtered else configured_cause or ("program" if filtered else None)
    return {
        "filtered": filtered,
        "cause": None if filtered is False else cause,
        "confinement": sorted({process.confinement for process in processes if process.confinement}),
        "processes": [{"pid": process.pid, "mode": process.seccomp_mode} for process in processes],
    }
