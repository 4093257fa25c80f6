"""Keeps a container safe while the user's tasks replace it, whatever those do.

First it gets a spare: a copy that is never started. That proves that it can be made again, holds on to its image and
volumes, and is what the new one is compared with. So its environment stays in the engine, and outlasts a killed run.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Mapping

from ...._core.errors import HostError, HotpathError, Refusal, VerificationError, listed
from ..engine import Blueprint, Client, Instance
from ..model import FAILED, FILES_RISK, NEW, OLD, SPARE, marker_of
from ..recipe import Recipe
from . import layer, readiness


@dataclass(frozen=True)
class Terms:
    # Whether a switch has a say in its network, and so verifies that.
    may_move: bool = False
    must_run: bool = False
    may_lose_files: bool = False
    # The containers that change their network together with it, in the order of their start.
    batch: list[str] = field(default_factory=list)
    # The signs of life that the new one must give before the next is made.
    signs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Kept:
    name: str
    id: str
    spare: Instance
    terms: Terms


def keep(client: Client, name: str, terms: Terms) -> Kept | None:
    """None where there is no such container."""
    recover(client, name)
    old = client.find(name)
    if old is None:
        return None
    if client.find(name + OLD):
        raise Refusal(f"An earlier run left the container {name}{OLD}. Save what you need of it, and remove it.")
    if not terms.may_lose_files and (lost := layer.losses(client, name)):
        raise layer.refusal(client.name, lost)
    note = {"id": old.id, "terms": {**asdict(terms), "must_run": terms.must_run or old.running}}
    note_verified(client, verified(client) - {name})
    try:
        # Under the name that it keeps only once it has all its networks.
        client.rename(_create(client, name, old.blueprint, note), name + SPARE)
    except HostError as error:
        release(client, name)
        raise Refusal(f"The container {name} could not be made again, so it was left alone. {error}") from error
    copy = kept(client, name)
    if copy and (differing := client.differences(old.blueprint, copy.spare.blueprint, with_network=True)):
        release(client, name)
        raise Refusal(
            f"The container {name} was left alone, since its engine would give a new one other values in "
            f"{listed(differing, '; ')}. Usually the daemon's defaults, such as log-opts, have changed since it was "
            "made. Set those back, or deploy the container again yourself to take them on. Then run this again."
        )
    return copy


def kept(client: Client, name: str) -> Kept | None:
    spare = client.find(name + SPARE)
    return Kept(name, spare.note["id"], spare, Terms(**spare.note["terms"])) if spare else None


def replace(client: Client, recipe: Recipe, described: Mapping[str, str]) -> None:
    """The old one is stopped, and stays under another name."""
    name, old = recipe.name, kept(client, recipe.name)
    if old is None and client.find(name):
        raise Refusal(f"No switch has asked for a new container {name}. Use this module in hotpath_recreate_tasks.")
    try:
        _remove(client, name + NEW)
        blueprint = client.successor(recipe, old and old.spare.blueprint, bool(old and old.terms.may_move), described)
        if blueprint is None:
            return
        new = _create(client, name, blueprint)
        if present := client.find(name):
            _set_aside(client, present, name + OLD)
        client.rename(new, name)
        if not old or old.terms.must_run:
            client.start(new)
    except HotpathError:
        # The controller would too, but it may be gone. It needs the spare, to know that the old one is back.
        if old:
            reinstate(client, old)
        else:
            recover(client, name)
        raise


def _create(client: Client, name: str, blueprint: Blueprint, note: Any = None) -> str:
    """Makes it beside the container of that name, and returns its ID."""
    _remove(client, name + NEW)
    return client.create(name + NEW, blueprint, note)


def _remove(client: Client, name: str) -> None:
    if container := client.find(name):
        client.stop(container)
        if not container.vanishes:
            client.delete(container.id)


def faults_of(client: Client, old: Kept) -> list[str]:
    """Why the container that has its name now cannot take its place."""
    name, new = old.name, client.find(old.name)
    if new is None:
        return [f"There is no container {name}."]
    found = []
    if old.terms.must_run and new.status not in ("running", "paused"):
        found.append(f"The new container {name} does not stay up: it ended with status {new.exit_code}.")
    if new.id == old.id:
        return found
    if differing := client.differences(old.spare.blueprint, new.blueprint, with_network=not old.terms.may_move):
        found.append(f"The new container {name} differs from the old one in {listed(differing, '; ')}.")
    parked = None if old.terms.may_lose_files else client.find(old.id)
    if parked and (files := layer.files_of(client, parked)):
        found.append(f"As it stopped, {name} wrote files that only the risk {FILES_RISK} lets it lose: {files}.")
    return found


def verify(client: Client, name: str) -> None:
    old = kept(client, name)
    if old is None:
        raise VerificationError(f"{name}{SPARE} was removed, so the new container {name} could not be verified.")
    if found := [*client.stop_strays(name, old.spare), *faults_of(client, old)]:
        raise VerificationError(" ".join(found))
    readiness.wait_for(client, name, old.terms.signs)
    note_verified(client, verified(client) | {name})


def put_back(client: Client, name: str) -> None:
    if (old := kept(client, name)) is None:
        _tidy(client, name)
        raise VerificationError(
            f"The old container {name} could not be put back, since {name}{SPARE} was removed, as by a prune. What "
            f"the tasks have left under the name {name} stays, so check it."
        )
    try:
        reinstate(client, old)
    except HostError as error:
        raise HostError(f"{error} The old container is still kept, and the next run puts it back.") from error
    release(client, name)


def reinstate(client: Client, old: Kept) -> None:
    """The old container itself, or where that was removed, a copy with the same volumes. The spare stays."""
    name, present = old.name, client.find(old.name)
    note_verified(client, verified(client) - {name})
    if present is None or present.id != old.id:
        present = client.find(old.id) or client.find(_create(client, name, old.spare.blueprint))
        if present is None:
            raise HostError(f"The copy of {name} was removed as soon as it was made.")
        _make_way(client, old)
        client.rename(present.id, name)
    if present.restart_policy != old.spare.restart_policy:
        client.set_restart_policy(present.id, old.spare.restart_policy)
    if old.terms.must_run and not present.running:
        client.start(present.id)


def release(client: Client, name: str) -> None:
    """The spare goes last, so that a killed run's successor finds the rest."""
    _tidy(client, name, OLD, SPARE)


def _tidy(client: Client, name: str, *suffixes: str) -> None:
    _discard_failed(client, name)
    for suffix in (NEW, *suffixes):
        _remove(client, name + suffix)
    if not unfinished(client):
        client.host.remove(marker_of(client.name))


def _make_way(client: Client, old: Kept) -> None:
    """The new one may have served. Its files are saved once the old one runs again, unless they go as it stops."""
    new = client.find(old.name)
    if new is None or old.terms.may_lose_files:
        _remove(client, old.name)
        return
    _discard_failed(client, old.name)
    if new.vanishes:
        layer.save(client, old.name, new)
    _set_aside(client, new, old.name + FAILED)


def _discard_failed(client: Client, name: str) -> None:
    if (failed := client.find(name + FAILED)) is None:
        return
    try:
        layer.save(client, name, failed)
    except HostError as error:
        raise HostError(
            f"The files that {name}{FAILED} wrote in the place of {name} could not be saved. {error} Save those that "
            f"you need with '{client.name} cp', and run '{client.name} rm {name}{FAILED}'."
        ) from error
    _remove(client, name + FAILED)


def unfinished(client: Client) -> list[str]:
    names = client.names()
    return sorted({name[: -len(suffix)] for name in names for suffix in (NEW, SPARE, FAILED) if name.endswith(suffix)})


def recover(client: Client, name: str) -> None:
    """After a killed run. Days may have passed, so a container that has served since is never removed."""
    old, present = kept(client, name), client.find(name)
    if old is None:
        _tidy(client, name)
    elif name in verified(client):
        # An undo may have ended since, and no journal would know that the old one lacks a protection.
        release(client, name)
    elif present is None or present.id == old.id:
        put_back(client, name)
    elif not (found := faults_of(client, old)):
        release(client, name)
    elif present.status == "created" or _has_only_failed(client, old, present):
        put_back(client, name)
    else:
        leftovers = [name + suffix for suffix in (OLD, SPARE) if client.find(name + suffix)]
        raise Refusal(
            f"An earlier run broke off while it recreated {name}. {' '.join(found)} To return to the old one, save "
            f"what the new one has written, run '{client.name} rm --force {name}', and run this again. To keep the new "
            f"one, run '{client.name} rm {listed(leftovers, ' ')}'."
        )


def verified(client: Client) -> set[str]:
    return set((client.host.read(marker_of(client.name)) or "").split())


def note_verified(client: Client, names: set[str]) -> None:
    client.host.write(marker_of(client.name), "".join(f"{name}\n" for name in sorted(names)), 0o600)


def _has_only_failed(client: Client, old: Kept, new: Instance) -> bool:
    """Whether it is down, and nothing goes with it."""
    is_alike = not client.differences(old.spare.blueprint, new.blueprint, with_network=False)
    return new.status != "running" and is_alike and not layer.files_of(client, new)


def _set_aside(client: Client, container: Instance, name: str) -> None:
    if container.restart_policy:
        # Or the engine's next start would start it too.
        client.set_restart_policy(container.id, None)
    client.stop(container)
    if not container.vanishes:
        client.rename(container.id, name)
