"""What the modules ask of this package."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ...._core.errors import HotpathError, Refusal
from ...._core.host import Host
from ..docker import daemon
from ..docker.aside import RECREATING
from . import authorship, description_parser, keeping, layer, replacing
from .api import Docker

_WORK = {"verify": keeping.verify, "put_back": keeping.put_back, "release": keeping.release, "recover": keeping.recover}


def connect(host: Host) -> Docker:
    return Docker(host, daemon.socket_of(host))


def losses(host: Host, names: Sequence[str]) -> list[str]:
    return layer.losses(connect(host), names)


def keep(host: Host, containers: Mapping[str, Any]) -> dict[str, Any]:
    """One that is refused holds up no other."""
    docker, kept, faults = connect(host), {}, {}
    for name, terms in containers.items():
        try:
            old = keeping.keep(docker, name, keeping.Terms(**terms))
            if terms["may_move"]:
                authorship.begin(docker, name)
        except HotpathError as error:
            faults[name] = str(error)
            continue
        if old:
            mounts = old.blueprint.anonymous_volumes
            volumes = [f"{one['Name']}:{one['Destination']}{'' if one['RW'] else ':ro'}" for one in mounts]
            kept[name] = {"image": old.blueprint.image, "volumes": volumes, "runs": old.terms.must_run}
    return {"kept": kept, "faults": faults, "warnings": docker.warnings}


def replace(host: Host, container: Mapping[str, Any], run: str | None, compose: str | None) -> str | None:
    """Returns the new container's ID."""
    fields = ("name", "security_opts", "host_network", "extra_hosts")
    if not set(fields) <= set(container):
        raise Refusal("container must be the variable hotpath_container, which hotpath_recreate_tasks is given.")
    wanted = replacing.Wanted(*(container[key] for key in fields))
    described = description_parser.run_in(run, wanted.name) if run else None
    composed = description_parser.compose_in(compose, wanted.name) if compose else None
    docker = connect(host)
    replacing.replace(docker, wanted, described or composed)
    return (docker.container(wanted.name) or {}).get("Id")


def finish(host: Host, purpose: str, containers: Mapping[str, Any]) -> dict[str, Any]:
    docker, faults = connect(host), {}
    for name in keeping.unfinished(docker) if purpose == "recover" else containers:
        try:
            _WORK[purpose](docker, name)
            if purpose != "verify":
                authorship.end(docker, name)
        except HotpathError as error:
            faults[name] = str(error)
    if purpose == "recover" and not faults:
        host.remove(RECREATING)
    return {"faults": faults, "warnings": docker.warnings}
