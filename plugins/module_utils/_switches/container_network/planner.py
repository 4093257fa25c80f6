"""Says which containers must be recreated, and on which network. Only their owner knows how, so we never do it."""

from __future__ import annotations

from typing import Any, Mapping

from ..._core.errors import Refusal, listed
from ..._core.plan import Note, Plan, Request
from ..._core.record import Record
from ..._system.containers.exposure import bindings_in
from ..._system.containers.model import (
    CONTAINERS,
    RECREATED,
    UNCONFINED,
    UNDER_WAY,
    Container,
    State,
    add_missing,
    names_in,
    with_profile,
)
from . import move_plan
from .facts import describe
from .observe import Observed

_IF_MEANT = "If that is intended, follow 'Undoing it by hand' in the manual of container_network."


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    to_host, journalled = request.state == "host", record.things(CONTAINERS)
    new = _new_containers(observed, request, record) if to_host else []
    result = Plan(returns={"host_network": dict.fromkeys([*journalled, *new], to_host)})
    asked = [*new, *(journalled if record.state != request.state else ())]
    where = "on the host's network" if to_host else "on its own network"
    result.operations += [Note(f"ask for the container {name} {where}") for name in asked]
    result.warnings += [
        f"The container {name} has the host's network already, so it is left alone."
        for name in (names_in(request) if to_host else [])
        if name not in result.returns["host_network"]
    ]
    if observed.containers is None:
        result.returns["extra_hosts"] = _extra_hosts(journalled) if to_host else {}
        _without_engine(result, observed.engine)
        return result
    owners = _left_to_owner(observed, record)
    redeployed = [name for name, one in owners.items() if _is_connected_otherwise(one, journalled[name])]
    # The way back of a further move leads to what its owner has deployed since.
    fresh = [*new, *(name for name in redeployed if to_host and name in observed.inside)]
    found = {**journalled, **{name: _as_found(observed, observed.containers[name]) for name in fresh}}
    result.found[CONTAINERS], result.supersedes = found, (CONTAINERS,)
    result.returns["extra_hosts"] = _extra_hosts(found) if to_host else {}
    for name in found:
        if name in owners and not to_host:
            # A recreation for another switch must leave its network alone.
            del result.returns["host_network"][name]
        if name in redeployed and not to_host:
            result.warnings.append(
                f"The container {name} has been given other networks or ports since, and keeps them."
            )
        else:
            _add(result, observed, name, request, found[name])
    if to_host:
        move_plan.add(result, observed, request, {name: bindings_in(one) for name, one in found.items()})
    else:
        _require_networks(result, observed, found)
    return result


def _new_containers(observed: Observed, request: Request, record: Record) -> list[str]:
    names, journalled = names_in(request), record.things(CONTAINERS)
    if not names and not journalled:
        published = describe(observed)["published"]
        raise Refusal(
            "No container is named. List the API's in containers (container_network_containers)."
            + (f" These publish a port: {listed(published)}." if published else "")
        )
    if record.state == "original" and (unnamed := [name for name in journalled if name not in names]):
        raise Refusal(
            f"The restore of {listed(unnamed)} is unfinished. First finish what state=original reports as pending. "
            "Naming these as well would keep them on the host's network."
        )
    new = [name for name in names if name not in journalled]
    if new:
        observed.engine.require_running(observed.containers is not None)
    containers = observed.containers or {}
    for name in new:
        observed.engine.require_known(name, containers)
        if containers[name].network_mode != "host" and name not in observed.inside:
            raise Refusal(
                f"The container {name} is not running, so it is unknown which ports it would open on the host. Start "
                "it, and run this again."
            )
    return [name for name in new if containers[name].network_mode != "host"]


def _left_to_owner(observed: Observed, record: Record) -> dict[str, Container]:
    """The journalled ones that are off the host's network, and not through a recreation of ours."""
    return {
        name: one
        for name, one in (observed.containers or {}).items()
        if name in record.things(CONTAINERS)
        and one.network_mode != "host"
        and record.things(RECREATED).get(name) not in (one.id, UNDER_WAY)
    }


def _is_connected_otherwise(container: Container, found: Mapping[str, Any]) -> bool:
    has_other_ports = container.running and set(container.bindings) != set(bindings_in(found))
    return has_other_ports or set(container.networks) != set(found["networks"])


def _without_engine(result: Plan, engine: State) -> None:
    result.keeps_record = engine.installed
    if not engine.installed:
        result.warnings.append(f"{engine.title} is no longer installed.")
    elif engine.broken:
        # A rollback gets here, when another switch has kept it from starting.
        result.pending.restart.append(engine.service)
    else:
        result.unmet.append(engine.not_checked)


def _as_found(observed: Observed, container: Container) -> dict[str, Any]:
    listening = {one.name for one in observed.inside[container.name].listeners if not one.is_local}
    published = {(one.protocol, one.port) for one in container.bindings}
    # The ports of a range come and go, as for calls or passive FTP.
    steady = {
        one.name
        for one in container.bindings
        if not any({(one.protocol, one.port + start + step) for step in range(3)} <= published for start in (-2, -1, 0))
    }
    opts = container.security_opts
    return {
        "engine": observed.engine.name,
        "networks": container.networks,
        "ports": [list(binding) for binding in container.bindings],
        "served": sorted(listening & steady),
        # For when it does not run.
        "listeners": sorted([one.protocol, one.address, one.port] for one in observed.inside[container.name].listeners),
        # Where its owner has given one of them an address, that has won so far too.
        "names": [name for name in container.own_names if name not in container.added_names],
        "had_bridge": observed.has_bridge,
        "composed": container.is_composed,
        # For when it has gone. Its filter may be back by then, and must not go again unasked.
        "security_opts": with_profile(opts, None) if container.own_profile == UNCONFINED else opts,
    }


def _extra_hosts(found: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """The engine answered for a container's own names. On the host's network, only its /etc/hosts can."""
    return {name: [f"{own}:127.0.0.1" for own in one["names"]] for name, one in found.items()}


def _add(result: Plan, observed: Observed, name: str, request: Request, found: Mapping[str, Any]) -> None:
    container = (observed.containers or {}).get(name)
    if container is None:
        add_missing(result, name, request)
        return
    on_host, logs = observed.is_on_host(name), f"'{observed.engine.name} logs {name}'"
    if on_host != (request.state == "host"):
        result.pending.recreate.append(name)
    elif not on_host and (lacking := _lacking(container, found)):
        result.pending.recreate.append(name)
        result.warnings.append(f"The container {name} lacks what it had before: {listed(lacking)}. {_IF_MEANT}")
    elif on_host and (unknown := [own for own in found["names"] if own not in container.added_names]):
        result.pending.recreate.append(name)
        result.warnings.append(
            f"The container {name} can no longer resolve its own names: {listed(unknown)}. Recreate it with each of "
            "hotpath_container.extra_hosts, as --add-host or under extra_hosts. Here those are "
            f"{listed(result.returns['extra_hosts'][name], most=50)}."
        )
    elif not container.running:
        result.keeps_record = True
        result.unmet.append(
            f"The container {name} was running when it was switched, and is not running now. See {logs} "
            "and start it. If it is no longer needed, remove it and leave it out of containers."
        )
    elif silent := observed.silent_ports(name):
        # The undo is not done until it serves again.
        result.keeps_record = True
        result.unmet.append(f"The container {name} does not listen on {listed(silent)}. See {logs}. {_IF_MEANT}")


def _lacking(container: Container, found: Mapping[str, Any]) -> list[str]:
    networks = [f"the network {name}" for name in found["networks"] if name not in container.networks]
    # The ports show only for one that runs.
    ports = [f"the port {one}" for one in bindings_in(found) if container.running and one not in container.bindings]
    return networks + ports


def _require_networks(result: Plan, observed: Observed, found: Mapping[str, Mapping[str, Any]]) -> None:
    """The owner's tasks remove a container before they learn that the new one cannot be connected."""
    engine = observed.engine
    for name in result.pending.recreate:
        if found[name]["had_bridge"] and not observed.has_bridge:
            raise Refusal(
                f"{engine.title}'s bridge is off, so {name} could publish no port. Run hotpath.linux.restore, which "
                "brings the bridge back first. Or set netfilter to original, then reboot or restart "
                f"{engine.title} while no container runs, and run this again."
            )
        gone = [one for one in found[name]["networks"] if one not in (*observed.networks, engine.default_network)]
        # Compose makes its own again.
        if gone and not found[name]["composed"]:
            raise Refusal(
                f"The container {name} was on the {engine.title} network {listed(gone)}, which no longer exists. "
                "Create it as it was, and run this again."
            )
