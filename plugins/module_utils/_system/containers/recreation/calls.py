"""What the modules ask of this package."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ...._core import journal
from ...._core.errors import HotpathError, Refusal
from ...._core.host import Host
from ...._core.plan import Plan, Request
from .. import register
from ..engine import Client
from ..model import CONTAINERS, FILES_RISK, RECREATED, SPARE, UNDER_WAY, marker_of
from ..recipe import Recipe
from . import batches, keeping, layer

_WORK = {
    "halt": batches.halt,
    "verify": batches.verify,
    "put_back": batches.put_back,
    "release": keeping.release,
    "recover": batches.recover,
}


def weigh_files(host: Host, plan: Plan, request: Request) -> str:
    """Adds the files that would go with its containers to the plan. Returns the refusal, unless that is accepted."""
    try:
        clients = {name: _connect(host, name) for name in plan.pending.recreate}
        lost = {loss: client.name for name, client in clients.items() for loss in layer.losses(client, name)}
    except HotpathError:
        # The engine may be about to start. It is asked again before any container is touched.
        return ""
    if not lost or request.accepts(FILES_RISK):
        plan.gives_up += lost
        return ""
    plan.warnings += lost
    return str(layer.refusal(next(iter(lost.values())), list(lost)))


def weigh_restarts(host: Host, services: Mapping[str, str]) -> dict[str, str]:
    """`services` has the unit of each container. By each whose restart would lose files, the refusal."""
    refusals = {}
    for name, service in services.items():
        client = _connect(host, name)
        container = client.find(name)
        lost = layer.losses(client, name) + [
            f"Restarting {service} deletes the volume at {one.split(':')[1]} of {name}, which has no name."
            for one in (container.volumes if container else [])
        ]
        refusals.update({service: str(layer.refusal(client.name, lost))} if lost else {})
    return refusals


def keep(host: Host, containers: Mapping[str, Any]) -> dict[str, Any]:
    """A batch that is refused holds up no other."""
    clients, kept, faults, made = {name: _connect(host, name) for name in containers}, {}, {}, []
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
    client = _connect(host, recipe.name)
    keeping.replace(client, recipe, described)
    new = client.find(recipe.name)
    return new.id if new else None


def finish(host: Host, purpose: str, containers: Mapping[str, Any]) -> dict[str, Any]:
    left = [engine.connect(host) for engine in register.left_recreating(host)] if purpose == "recover" else []
    due = [(name, client) for client in left for name in keeping.unfinished(client)]
    due += [(name, _connect(host, name)) for name in containers]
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


def _connect(host: Host, name: str) -> Client:
    """To the engine that has this container. It counts as gone only where every engine has answered."""
    others, errors = [], []
    journalled = [record.things(CONTAINERS).get(name, {}).get("engine") for dummy, record in journal.readable(host)]
    engines = register.installed(host)
    for engine in [one for one in engines if one.name in journalled] or engines:
        try:
            client = engine.connect(host)
        except HotpathError as error:
            errors.append(error)
            continue
        if client.find(name) or client.find(name + SPARE):
            return client
        others.append(client)
    if errors:
        raise errors[0]
    return others[0]


def _warnings(clients: Iterable[Client]) -> list[str]:
    return list(dict.fromkeys(warning for client in clients for warning in client.warnings))
