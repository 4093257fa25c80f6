"""Says which containers must be recreated, and on which network. Only their owner knows how, so we never do it."""

from __future__ import annotations

from typing import Any, Mapping

from ..._core.errors import Refusal, listed
from ..._core.plan import Note, Plan, Request
from ..._core.record import Record
from ..._system.containers import kinship
from ..._system.containers.exposure import bindings_in
from ..._system.containers.kinship import Selection
from ..._system.containers.model import (
    CONTAINERS,
    NETWORKS,
    PRIVATE,
    PROJECTS,
    RECREATED,
    UNCONFINED,
    UNDER_WAY,
    Container,
    add_missing,
    leave_to_units,
    with_profile,
)
from ..._system.containers.recipe import Recipe
from . import move_plan, names_plan, private_plan
from .facts import stacks
from .observe import NAME, Observed

_IF_MEANT = "If that is intended, follow 'Undoing it by hand' in the manual of container_network."


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    to_host, journalled, engine = request.state == "host", record.things(CONTAINERS), observed.engine
    containers = observed.containers or {}
    selection = kinship.select(request, list(containers.values()), journalled, engine.default_network)
    new, faults = _new_containers(observed, request, record, selection) if to_host else ([], [])
    result = Plan(returns={"host_network": dict.fromkeys([*journalled, *new], to_host)})
    asked = [*new, *(journalled if record.state != request.state else ())]
    where = "on the host's network" if to_host else "on its own network"
    result.operations += [Note(f"ask for the container {name} {where}") for name in asked]
    owners = _left_to_owner(observed, record)
    redeployed = [name for name, one in owners.items() if _is_connected_otherwise(one, journalled[name])]
    # The way back of a further move leads to what its owner has deployed since.
    fresh = [*new, *(name for name in redeployed if to_host and name in observed.inside)]
    found = {**journalled, **{name: _as_found(observed, containers[name]) for name in fresh}}
    names = names_plan.known_names(found, engine.default_network) if to_host else {}
    result.returns["extra_hosts"] = {name: names_plan.as_extra_hosts(its) for name, its in names.items()}
    if observed.containers is None:
        _without_engine(result, observed, record, to_host)
        return result
    result.found[CONTAINERS], result.supersedes = found, (CONTAINERS, PRIVATE)
    for name in found:
        if name in owners and not to_host:
            # A recreation for another switch must leave its network alone.
            del result.returns["host_network"][name]
        if name in redeployed and not to_host:
            result.warnings.append(
                f"The container {name} has been given other networks or ports since, and keeps them."
            )
        elif to_host or name not in containers or not containers[name].is_overridden:
            _add(result, observed, name, request, found[name], names.get(name, []))
    if to_host:
        _go(result, observed, request, record, selection, faults)
    else:
        _go_back(result, observed, record)
    return result


def _go(
    result: Plan, observed: Observed, request: Request, record: Record, selection: Selection, faults: list[str]
) -> None:
    found, engine, containers = result.found[CONTAINERS], observed.engine, observed.containers or {}
    result.found[PRIVATE], closed = private_plan.closings(observed, record, found)
    move_plan.add(result, observed, request, found, closed, list(selection.left), faults)
    private_plan.put(result, observed, record, closed)
    left = {name: "has the host's network already" for name in selection.moving if name not in found}
    result.warnings += [
        f"The container {name} is left alone. It {why}."
        for name, why in {**left, **selection.left}.items()
        if not containers[name].is_overridden
    ]
    result.returns["compose_overrides"] = names_plan.overrides(containers, found, engine.default_network)
    wanted = {name: Recipe(name, [], True, entries) for name, entries in result.returns["extra_hosts"].items()}
    _leave_to_units(result, observed, record, wanted)


def _go_back(result: Plan, observed: Observed, record: Record) -> None:
    result.found[PRIVATE], containers = record.things(PRIVATE), observed.containers or {}
    ours = {*result.found[CONTAINERS], *result.found[PRIVATE]}
    if overridden := [name for name, one in containers.items() if name in ours and one.is_overridden]:
        result.keeps_record = True
        result.unmet.append(
            f"Your deployment puts {listed(overridden)} on the host's network, with the Compose override of a tuning. "
            "Deploy without that file, and run this again. Until then, their private ports stay closed."
        )
    _require_networks(result, observed, result.found[CONTAINERS])
    _leave_to_units(result, observed, record, {})
    private_plan.take_back(result, observed, record)


def _leave_to_units(result: Plan, observed: Observed, record: Record, wanted: Mapping[str, Recipe]) -> None:
    leave_to_units(result, observed.engine, record, NAME, wanted)
    if result.operations and result.pending.restart[1:]:
        result.against_waiting = (
            f"{listed(result.pending.restart)} must be restarted together. One that restarted alone, as after a crash, "
            "would no longer find the others. Run this with hotpath_allow_restart=true."
        )


def _new_containers(
    observed: Observed, request: Request, record: Record, selection: Selection
) -> tuple[list[str], list[str]]:
    """Those that can be moved, and what is wrong with the others."""
    journalled, containers = record.things(CONTAINERS), observed.containers or {}
    if not journalled and not any(map(request.names, (CONTAINERS, PROJECTS, NETWORKS))):
        choices = [f"container_network_{option}={name}" for option, name in stacks(observed)]
        raise Refusal(
            "No container is named. List the API's in containers, or its Compose project in projects."
            + (f" These would move what publishes a port: {listed(choices)}." if choices else "")
        )
    if record.state == "original" and (unnamed := [name for name in journalled if name not in selection.moving]):
        raise Refusal(
            f"The restore of {listed(unnamed)} is unfinished. First finish what state=original reports as pending. "
            "Naming these as well would keep them on the host's network."
        )
    new = [name for name in selection.moving if name not in journalled]
    if new or not record.exists:
        observed.engine.require_running(observed.containers is not None)
    for name in new:
        observed.engine.require_known(name, containers)
    if observed.containers is not None:
        _require_known_groups(observed, request, record)
    bridged = [name for name in new if containers[name].network_mode != "host"]
    return [name for name in bridged if name in observed.inside], [
        f"The container {name} is not running, so it is unknown which ports it would open on the host. Start or "
        "remove it."
        for name in bridged
        if name not in observed.inside
    ]


def _require_known_groups(observed: Observed, request: Request, record: Record) -> None:
    """One that an earlier call has moved may be down by now."""
    containers, journalled = list((observed.containers or {}).values()), record.things(CONTAINERS)
    networks = {network for one in containers for network in kinship.networks_of(one, journalled)} - {"host", "none"}
    earlier = record.request or Request("")
    for kind, read, known in (
        ("Compose project", kinship.projects_in, {one.project for one in containers if one.project}),
        ("network", lambda one: one.names(NETWORKS), networks),
    ):
        if unknown := [name for name in read(request) if name not in (*known, *read(earlier))]:
            raise Refusal(
                f"{observed.engine.title} has no container of a {kind} named '{unknown[0]}'. "
                f"It has containers of: {listed(sorted(known)) or 'none'}."
            )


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


def _without_engine(result: Plan, observed: Observed, record: Record, to_host: bool) -> None:
    engine = observed.engine
    result.keeps_record = engine.installed
    if not engine.installed:
        result.warnings.append(f"{engine.title} is no longer installed.")
    elif engine.broken:
        # A rollback gets here, when another switch has kept it from starting.
        result.pending.restart.append(engine.service)
    else:
        result.unmet.append(engine.not_checked)
    if not to_host:
        private_plan.take_back(result, observed, record)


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
        "names": [name for name in container.own_names if name not in container.added_names],
        # Those by which its neighbours know it, and those that its owner has given an address.
        "aliases": container.own_names,
        "given_names": container.added_names,
        **({"unit": list(container.unit)} if container.unit else {}),
        "had_bridge": observed.has_bridge,
        "composed": container.origin is not None,
        # For when it has gone. Its filter may be back by then, and must not go again unasked.
        "security_opts": with_profile(opts, None) if container.own_profile == UNCONFINED else opts,
    }


def _add(
    result: Plan, observed: Observed, name: str, request: Request, found: Mapping[str, Any], names: list[str]
) -> None:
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
    elif on_host and (unknown := [own for own in names if own not in container.added_names]):
        result.pending.recreate.append(name)
        result.warnings.append(
            f"The container {name} cannot resolve these names: {listed(unknown)}. Recreate it with each of "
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
                f"{engine.title}'s default bridge is off, so {name} would get no network, or one without NAT. Run "
                "hotpath.linux.restore, which brings both back first. Or set netfilter to original, then reboot or "
                f"restart {engine.title} while no container runs, and run this again."
            )
        gone = [one for one in found[name]["networks"] if one not in (*observed.networks, engine.default_network)]
        # Compose makes its own again.
        if gone and not found[name]["composed"] and not found[name].get("unit"):
            raise Refusal(
                f"The container {name} was on the {engine.title} network {listed(gone)}, which no longer exists. "
                "Create it as it was, and run this again."
            )
