"""Says which containers must be recreated, and with which options. Only their owner knows how, so we never do it."""

from __future__ import annotations

from typing import Any, Mapping

from ..._core.errors import Refusal
from ..._core.plan import Note, Plan, Request
from ..._core.record import Record
from ..._system.containers.model import (
    BUILTIN,
    UNCONFINED,
    Container,
    Live,
    State,
    add_missing,
    leave_to_units,
    names_in,
    profile_in,
    with_profile,
)
from ..._system.containers.recipe import Recipe
from ..._system.systemd.processes import is_filtered


def add(result: Plan, engine: State, live: Live, request: Request, record: Record, is_bare: bool | None) -> None:
    """`is_bare` is whether this plan makes the engine's default unconfined; None where it leaves that alone."""
    containers = {one.name: one for one in live.containers}
    bare_default = live.seccomp_profile == UNCONFINED if is_bare is None else is_bare
    journalled = record.things("containers")
    for name in dict.fromkeys([*names_in(request), *journalled]):
        if name not in journalled:
            engine.require_known(name, containers)
        if name in journalled or _needs_a_change(result, containers[name], request):
            found = journalled.get(name) or {**_as_found(containers[name], record), "engine": engine.name}
            _add_named(result, name, containers.get(name), found, request, record, bare_default)
    for one in containers.values():
        if is_bare is not None and one.name not in result.returns["security_opts"]:
            _add_follower(result, one, request, record, is_bare)
    named = result.found.get("containers", {})
    if request.state == "disabled":
        for origin in filter(None, (containers[name].origin for name in named if name in containers)):
            services = result.returns.setdefault("compose_overrides", {}).setdefault(origin.project, {})
            services[origin.service] = {"security_opt": with_profile([], UNCONFINED)}
    # Those that are not to be as they were found.
    changed = [
        name
        for name, one in named.items()
        if request.state != "original" and one["unconfined"] != (request.state == "disabled")
    ]
    wanted = {name: Recipe(name, result.returns["security_opts"][name]) for name in changed}
    leave_to_units(result, engine, record, "seccomp", wanted)


def _needs_a_change(result: Plan, container: Container, request: Request) -> bool:
    name = container.name
    if request.state != "disabled":
        if container.unconfined and container.privileged:
            result.warnings.append(f"The container {name} is privileged. It is left alone, and no filter is added.")
        return container.unconfined and not container.privileged
    if container.unconfined and is_filtered(container.processes):
        raise Refusal(f"{_installs_its_own(name)} Leave it out of containers.")
    if container.unconfined:
        result.warnings.append(f"The container {name} has no seccomp filter, so there is nothing to remove.")
    elif _is_custom(container.own_profile):
        request.require_accepted("custom_seccomp_profile", f"The container {name} has a seccomp profile of its own.")
    return not container.unconfined


def _add_named(
    result: Plan,
    name: str,
    container: Container | None,
    found: Mapping[str, Any],
    request: Request,
    record: Record,
    bare_default: bool,
) -> None:
    if container and _is_custom(container.own_profile) and container.own_profile != profile_in(found["security_opts"]):
        if request.state == "disabled":
            raise Refusal(
                f"The container {name} was given a seccomp profile after this collection first changed it, and a "
                "rollback would not restore that profile. Run state=original first, which keeps it, and then run "
                "this again."
            )
        result.returns["security_opts"][name] = container.security_opts
        return
    unconfined = found["unconfined"] if request.state == "original" else request.state == "disabled"
    profile = UNCONFINED if request.state == "disabled" else _profile_to_return_to(found, unconfined, bare_default)
    options = container.security_opts if container else found["security_opts"]
    result.found.setdefault("containers", {})[name] = found
    result.returns["security_opts"][name] = with_profile(options, profile)
    result.keeps_record |= unconfined != found["unconfined"]
    if name not in record.things("containers") or (record.request and record.request.state != request.state):
        result.operations.append(
            Note(f"ask for the container {name} {'without' if unconfined else 'with'} a seccomp filter")
        )
    if request.state == "disabled":
        result.gives_up.append(f"The container {name} may make any system call.")
    if container is None:
        add_missing(result, name, request)
    elif _is_outdated(container, unconfined, profile, bare_default):
        result.pending.recreate.append(name)
    elif request.state == "disabled" and is_filtered(container.processes):
        result.unmet.append(f"{_installs_its_own(name)} Roll back with state=original.")


def _add_follower(result: Plan, container: Container, request: Request, record: Record, bare_default: bool) -> None:
    """A container that nobody named, and that the change of the default reaches all the same."""
    if not container.follows_default:
        return
    if request.state == "disabled":
        outdated = container.running and not container.unconfined
    else:
        ours = request.state == "enabled" or not _was_bare(container, record)
        outdated = container.unconfined and ours and not bare_default
    if outdated:
        result.pending.recreate.append(container.name)
        result.returns["security_opts"][container.name] = container.security_opts


def _was_bare(container: Container, record: Record) -> bool:
    """Before we changed the default."""
    return any(container.id in one["unconfined"] for one in record.things("engines").values())


def _as_found(container: Container, record: Record) -> dict[str, Any]:
    # It may owe that to the default that we set.
    ours = record.things("engines") and container.follows_default and not _was_bare(container, record)
    unit = {"unit": list(container.unit)} if container.unit else {}
    return {"unconfined": container.unconfined and not ours, "security_opts": container.security_opts, **unit}


def _profile_to_return_to(found: Mapping[str, Any], unconfined: bool, bare_default: bool) -> str | None:
    """The container's own option, as near to the one that it had as gives the wanted result."""
    own = profile_in(found["security_opts"])
    if own is not None and (own == UNCONFINED) == unconfined:
        return own
    return None if bare_default == unconfined else UNCONFINED if unconfined else BUILTIN


def _is_outdated(container: Container, unconfined: bool, profile: str | None, bare_default: bool) -> bool:
    # Its owner has made it privileged, which takes the filter away with or without our option.
    if container.privileged and container.own_profile is None and profile is None:
        return False
    # A stopped one takes the default when it starts.
    bare = container.unconfined or (container.follows_default and not container.running and bare_default)
    return bare != unconfined or (_is_custom(profile) and not _is_custom(container.own_profile))


def _is_custom(profile: str | None) -> bool:
    return profile not in (None, BUILTIN, UNCONFINED)


def _installs_its_own(name: str) -> str:
    return f"The container {name} is given no seccomp filter, yet it has one: the program installs it itself."
