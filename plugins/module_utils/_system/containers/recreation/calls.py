"""What the modules ask of this package."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ...._core import journal
from ...._core.errors import HotpathError, Refusal
from ...._core.host import Host
from .. import register
from ..engine import Client
from ..model import CONTAINERS, RECREATED, UNDER_WAY, marker_of
from ..recipe import Recipe
from . import batches, keeping
from .connecting import connect

_WORK = {
    "halt": batches.halt,
    "verify": batches.verify,
    "put_back": batches.put_back,
    "release": keeping.release,
    "recover": batches.recover,
}


def keep(host: Host, containers: Mapping[str, Any]) -> dict[str, Any]:
    """A batch that is refused holds up no other."""
    clients, kept, faults, made = {name: connect(host, name) for name in containers}, {}, {}, []
    moving = [name for name, one in containers.items() if one.get("moves")]
    for client in {client.name: client for client in clients.values()}.values():
        terms = {
            name: keeping.Terms(**{key: value for key, value in one.items() if key != "moves"})
            for name, one in containers.items()
            if clients[name].name == client.name
        }
        for batch in batches.arrange(client, terms, moving):
            made.append(list(batch))
            try:
                olds = batches.keep(client, batch)
                # Before the tasks, so that it holds for a killed run too.
                for name in (name for name, one in batch.items() if one.may_move):
                    _note_as_ours(host, name, UNDER_WAY)
            except HotpathError as error:
                faults.update(dict.fromkeys(batch, str(error)))
                continue
            for name, old in olds.items():
                kept[name] = {"image": old.spare.image, "volumes": old.spare.volumes, "runs": old.terms.must_run}
    return {"kept": kept, "faults": faults, "batches": made, "warnings": _warnings(clients.values())}


def replace(host: Host, container: Mapping[str, Any], described: Mapping[str, str]) -> str | None:
    """Returns the new container's ID."""
    fields = ("name", "security_opts", "host_network", "extra_hosts")
    if not set(fields) <= set(container):
        raise Refusal("container must be the variable hotpath_container, which hotpath_recreate_tasks is given.")
    recipe = Recipe(*(container[key] for key in fields))
    client = connect(host, recipe.name)
    keeping.replace(client, recipe, described)
    new = client.find(recipe.name)
    return new.id if new else None


def finish(host: Host, purpose: str, containers: Mapping[str, Any]) -> dict[str, Any]:
    left = [engine.connect(host) for engine in register.left_recreating(host)] if purpose == "recover" else []
    due = [(name, client) for client in left for name in keeping.unfinished(client)]
    due += [(name, connect(host, name)) for name in containers]
    faults = {}
    done: set[str] = set()
    for name, client in due:
        try:
            if name not in done:
                done.update(batches.companions(client, name) if purpose == "put_back" else ())
                _WORK[purpose](client, name)
            if purpose not in ("halt", "verify") and (remaining := client.find(name)):
                _note_as_ours(host, name, remaining.id)
        except HotpathError as error:
            faults[name] = str(error)
    for client in [] if faults else left:
        host.remove(marker_of(client.name))
    return {"faults": faults, "warnings": _warnings(client for dummy, client in due)}


def _note_as_ours(host: Host, name: str, container_id: str) -> None:
    """The undo of a move answers for the containers that are our work, and keeps what their owner deploys."""
    for one, record in journal.readable(host):
        ours, is_moved = record.things(RECREATED), "networks" in record.things(CONTAINERS).get(name, {})
        if ours.get(name) == UNDER_WAY or (is_moved and container_id == UNDER_WAY):
            one.save(record.with_findings({RECREATED: {**ours, name: container_id}}, supersedes=[RECREATED]))


def _warnings(clients: Iterable[Client]) -> list[str]:
    return list(dict.fromkeys(warning for client in clients for warning in client.warnings))
