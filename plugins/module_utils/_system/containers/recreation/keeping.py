"""Keeps a container safe while the user's tasks replace it, whatever those do.

First it gets a spare: a copy that is never started. That proves that it can be made again, holds on to its image and
volumes, and is what the new one is compared with. So its environment never leaves Docker, and outlasts a killed run.
"""

from __future__ import annotations

import contextlib
import json
import socket
from dataclasses import asdict, dataclass
from typing import Any, Mapping, Sequence

from ...._core.errors import HostError, Refusal, VerificationError, listed
from ..docker.aside import FAILED, FILES_RISK, NEW, OLD, RECREATING, SPARE
from . import copy_plan, layer
from .api import Absent, Docker
from .copy_plan import COMPOSE, PROJECT, SERVICE, Blueprint

_LABEL = "hotpath.spare"
_NO_RESTART = {"Name": "no"}


@dataclass(frozen=True)
class Terms:
    # Whether a switch has a say in its network, and so verifies that.
    may_move: bool = False
    must_run: bool = False
    may_lose_files: bool = False


@dataclass(frozen=True)
class Kept:
    name: str
    id: str
    blueprint: Blueprint
    terms: Terms


def read(inspected: Mapping[str, Any]) -> Blueprint:
    return copy_plan.blueprint_of(inspected, socket.gethostname())


def keep(docker: Docker, name: str, terms: Terms) -> Kept | None:
    """None where there is no such container."""
    recover(docker, name)
    old = docker.container(name)
    if old is None:
        return None
    if docker.container(name + OLD):
        raise Refusal(f"An earlier run left the container {name}{OLD}. Save what you need of it, and remove it.")
    if not terms.may_lose_files and (lost := layer.losses(docker, [name])):
        raise layer.refusal(lost)
    blueprint = read(old)
    note = {
        "id": old["Id"],
        "terms": {**asdict(terms), "must_run": terms.must_run or old["State"]["Running"]},
        # With these, Compose would take the spare for a replica, and Docker might start or remove it.
        "config": {"Labels": blueprint.labels, "Image": blueprint.config["Image"]},
        "host": {key: blueprint.host[key] for key in ("RestartPolicy", "AutoRemove")},
    }
    spare = blueprint.having({"Labels": {_LABEL: json.dumps(note)}}, RestartPolicy=_NO_RESTART, AutoRemove=False)
    _note_verified(docker, _verified(docker) - {name})
    try:
        # Under the name that it keeps only once it has all its networks.
        docker.tell(create(docker, name, spare), "rename", name=name + SPARE)
    except HostError as error:
        release(docker, name)
        raise Refusal(f"The container {name} could not be made again, so it was left alone. {error}") from error
    copy = kept(docker, name)
    if copy and (differing := copy_plan.differences(blueprint, copy.blueprint, with_network=True)):
        release(docker, name)
        raise Refusal(
            f"The container {name} was left alone, since Docker would give a new one other values in "
            f"{listed(differing, '; ')}. Usually the daemon's defaults, such as log-opts, have changed since it was "
            "made. Set those back, or deploy the container again yourself to take them on. Then run this again."
        )
    return copy


def kept(docker: Docker, name: str) -> Kept | None:
    spare = docker.container(name + SPARE)
    if spare is None:
        return None
    note = json.loads(spare["Config"]["Labels"][_LABEL])
    return Kept(name, note["id"], read(spare).having(note["config"], **note["host"]), Terms(**note["terms"]))


def create(docker: Docker, name: str, blueprint: Blueprint) -> str:
    """Makes it beside the container of that name, and returns its ID."""
    remove(docker, name + NEW)
    tag = blueprint.config["Image"]
    image = tag if (docker.find("images", tag) or {}).get("Id") == blueprint.image else blueprint.image
    made = str(docker.ask("POST", "/containers/create", copy_plan.request_for(blueprint, image), name=name + NEW)["Id"])
    for network, endpoint in list(blueprint.network.endpoints.items())[1:]:
        docker.ask("POST", f"/networks/{network}/connect", {"Container": made, "EndpointConfig": endpoint})
    return made


def take_place(docker: Docker, name: str, new: str, runs: bool) -> None:
    """The one that has the name is stopped, and stays under another."""
    if (present := docker.container(name)) is not None:
        _set_aside(docker, present, name + OLD)
    docker.tell(new, "rename", name=name)
    if runs:
        docker.tell(new, "start")


def remove(docker: Docker, name: str) -> None:
    """Its volumes stay."""
    if (container := docker.container(name)) is not None and _stop(docker, container):
        docker.ask("DELETE", f"/containers/{container['Id']}")


def faults(docker: Docker, old: Kept) -> list[str]:
    """Why the container that has its name now cannot take its place."""
    name, new = old.name, docker.container(old.name)
    if new is None:
        return [f"There is no container {name}."]
    found = []
    if old.terms.must_run and new["State"]["Status"] not in ("running", "paused"):
        found.append(f"The new container {name} does not stay up: it ended with status {new['State']['ExitCode']}.")
    if new["Id"] == old.id:
        return found
    if differing := copy_plan.differences(old.blueprint, read(new), with_network=not old.terms.may_move):
        found.append(f"The new container {name} differs from the old one in {listed(differing, '; ')}.")
    parked = None if old.terms.may_lose_files else docker.container(old.id)
    if parked and (files := layer.files_of(docker, parked)):
        found.append(f"As it stopped, {name} wrote files that only the risk {FILES_RISK} lets it lose: {files}.")
    return found


def verify(docker: Docker, name: str) -> None:
    old = kept(docker, name)
    if old is None:
        raise VerificationError(f"{name}{SPARE} was removed, so the new container {name} could not be verified.")
    if found := [*_stop_second_project(docker, old), *faults(docker, old)]:
        raise VerificationError(" ".join(found))
    _note_verified(docker, _verified(docker) | {name})


def put_back(docker: Docker, name: str) -> None:
    if (old := kept(docker, name)) is None:
        _tidy(docker, name)
        raise VerificationError(
            f"The old container {name} could not be put back, since {name}{SPARE} was removed, as by a prune. What "
            f"the tasks have left under the name {name} stays, so check it."
        )
    try:
        reinstate(docker, old)
    except HostError as error:
        raise HostError(f"{error} The old container is still kept, and the next run puts it back.") from error
    release(docker, name)


def reinstate(docker: Docker, old: Kept) -> None:
    """The old container itself, or where that was removed, a copy with the same volumes. The spare stays."""
    name, present = old.name, docker.container(old.name)
    _note_verified(docker, _verified(docker) - {name})
    if present is None or present["Id"] != old.id:
        present = docker.container(old.id) or docker.container(create(docker, name, old.blueprint))
        assert present
        _make_way(docker, old)
        docker.tell(present["Id"], "rename", name=name)
    if present["HostConfig"]["RestartPolicy"] != old.blueprint.host["RestartPolicy"]:
        docker.tell(present["Id"], "update", {"RestartPolicy": old.blueprint.host["RestartPolicy"]})
    if old.terms.must_run and not present["State"]["Running"]:
        docker.tell(present["Id"], "start")


def release(docker: Docker, name: str) -> None:
    """The spare goes last, so that a killed run's successor finds the rest."""
    _tidy(docker, name, OLD, SPARE)


def _tidy(docker: Docker, name: str, *suffixes: str) -> None:
    _discard_failed(docker, name)
    for suffix in (NEW, *suffixes):
        remove(docker, name + suffix)
    if not unfinished(docker):
        docker.host.remove(RECREATING)


def _make_way(docker: Docker, old: Kept) -> None:
    """The new one may have served. Its files are saved once the old one runs again, unless they go as it stops."""
    new = docker.container(old.name)
    if new is None or old.terms.may_lose_files:
        remove(docker, old.name)
        return
    _discard_failed(docker, old.name)
    if _vanishes(new):
        layer.save(docker, old.name, new)
    _set_aside(docker, new, old.name + FAILED)


def _discard_failed(docker: Docker, name: str) -> None:
    if (failed := docker.container(name + FAILED)) is None:
        return
    try:
        layer.save(docker, name, failed)
    except HostError as error:
        raise HostError(
            f"The files that {name}{FAILED} wrote in the place of {name} could not be saved. {error} Save those that "
            f"you need with 'docker cp', and run 'docker rm {name}{FAILED}'."
        ) from error
    remove(docker, name + FAILED)


def unfinished(docker: Docker) -> list[str]:
    names = [name[1:] for one in docker.containers() for name in one["Names"] if name.count("/") == 1]
    return sorted({name[: -len(suffix)] for name in names for suffix in (NEW, SPARE, FAILED) if name.endswith(suffix)})


def recover(docker: Docker, name: str) -> None:
    """After a killed run. Days may have passed, so a container that has served since is never removed."""
    old, present = kept(docker, name), docker.container(name)
    if old is None:
        _tidy(docker, name)
    elif name in _verified(docker):
        # An undo may have ended since, and no journal would know that the old one lacks a protection.
        release(docker, name)
    elif present is None or present["Id"] == old.id:
        put_back(docker, name)
    elif not (found := faults(docker, old)):
        release(docker, name)
    elif present["State"]["Status"] == "created" or _has_only_failed(docker, old, present):
        put_back(docker, name)
    else:
        raise Refusal(
            f"An earlier run broke off while it recreated {name}. {' '.join(found)} To return to the old one, save "
            f"what the new one has written, run 'docker rm --force {name}', and run this again. To keep the new "
            f"one, run 'docker rm {listed(_leftovers(docker, name), ' ')}'."
        )


def _verified(docker: Docker) -> set[str]:
    return set((docker.host.read(RECREATING) or "").split())


def _note_verified(docker: Docker, names: set[str]) -> None:
    docker.host.write(RECREATING, "".join(f"{name}\n" for name in sorted(names)), 0o600)


def _has_only_failed(docker: Docker, old: Kept, new: Mapping[str, Any]) -> bool:
    """Whether it is down, and nothing goes with it."""
    is_alike = not copy_plan.differences(old.blueprint, read(new), with_network=False)
    return new["State"]["Status"] != "running" and is_alike and not layer.files_of(docker, new)


def _leftovers(docker: Docker, name: str) -> Sequence[str]:
    return [name + suffix for suffix in (OLD, SPARE) if docker.container(name + suffix)]


def _set_aside(docker: Docker, container: Mapping[str, Any], name: str) -> None:
    if container["HostConfig"]["RestartPolicy"]["Name"] not in ("", "no"):
        # Or Docker's next start would start it too.
        docker.tell(container["Id"], "update", {"RestartPolicy": _NO_RESTART})
    if _stop(docker, container):
        docker.tell(container["Id"], "rename", name=name)


def _vanishes(container: Mapping[str, Any]) -> bool:
    return bool(container["HostConfig"]["AutoRemove"] and container["State"]["Running"])


def _stop(docker: Docker, container: Mapping[str, Any]) -> bool:
    """Whether it still exists: with --rm, Docker removes it."""
    vanishes = _vanishes(container)
    with contextlib.suppress(Absent):
        docker.tell(container["Id"], "stop")
        if vanishes:
            docker.tell(container["Id"], "wait", condition="removed")
    return not vanishes


def _stop_second_project(docker: Docker, old: Kept) -> list[str]:
    """Without the name that a project was given, Compose starts its service once more, on the same bind mounts."""
    labels, spare = old.blueprint.labels, docker.container(old.name + SPARE)
    if PROJECT not in labels or spare is None:
        return []
    found = []
    for one in docker.containers(*(f"{key}={labels.get(key)}" for key in (SERVICE, f"{COMPOSE}project.working_dir"))):
        # Docker gives both times in UTC.
        stray = docker.container(one["Id"]) if one["Labels"].get(PROJECT) != labels[PROJECT] else None
        if stray and stray["Name"][1:] != old.name and stray["Created"] > spare["Created"]:
            _stop(docker, stray)
            found.append(
                f"The tasks started {stray['Name'][1:]} in the Compose project {one['Labels'].get(PROJECT)}, and it "
                f"was stopped again. Give them --project-name={labels[PROJECT]}."
            )
    return found
