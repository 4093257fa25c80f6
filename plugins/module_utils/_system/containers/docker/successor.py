"""A container that differs from the old one only in what the switches ask, checked against its owner's description."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, Iterable, Mapping, Sequence

from ...._core.errors import HostError, Refusal, listed
from ..model import KEPT_ASIDE, NEW
from ..recipe import Recipe
from . import copy_plan, description_parser
from .api import Api
from .copy_plan import Blueprint, Network
from .description_parser import Compose, Run

_OR_COPY = "Correct the description, or leave it out to have the container copied as it is."


def successor_of(
    docker: Api, recipe: Recipe, old: Blueprint | None, may_move: bool, described: Mapping[str, str]
) -> Blueprint | None:
    name, to_host, source = recipe.name, bool(recipe.host_network), old
    _require_no_dependants(docker, name)
    own = _own_network(docker, old, may_move, to_host) if old else None
    if "run" in described:
        draft = _draft(docker, name, description_parser.run_in(described["run"], name), old)
        if old:
            _require_alike(name, old, draft, with_network=to_host and old.network.mode != "host")
        # Without an old container, there are no volumes to take over.
        source = old or dataclasses.replace(draft, mounts=[])
        own = draft.network if (may_move and not to_host) or not own else own
    elif "compose" in described:
        compose = description_parser.compose_in(described["compose"], name)
        override = _override(docker, recipe, compose, old)
        if own is None:
            _bring_up(docker, name, compose, override, old)
            return None
    if source is None or own is None:
        lacking = "its own network is unknown or gone" if source else "it no longer exists"
        raise Refusal(f"The container {name} cannot be copied, since {lacking}. Describe it, as the example shows.")
    return copy_plan.changed(source, recipe.security_opts, own, to_host, recipe.extra_hosts)


def _own_network(docker: Api, old: Blueprint, may_move: bool, to_host: bool) -> Network | None:
    """None where only its owner's description can tell."""
    if not may_move:
        return old.network
    own = old.own_network
    if to_host:
        return own or old.network
    return own if own and all(docker.get("networks", name) for name in own.endpoints) else None


def _draft(docker: Api, name: str, run: Run, old: Blueprint | None) -> Blueprint:
    """What Docker makes of the description. The variables are added afterwards, and so show in no process list."""
    image = run.image
    # A tag that has moved on or gone still means the image that it runs. By then, we may have named that by its ID.
    if old and (image == old.config["Image"] or old.config["Image"] == old.image):
        image = old.image
    arguments = ["create", f"--name={name}{NEW}", *run.options, *(["--pull=never"] if old else []), image, *run.command]
    _client(docker, name, arguments, run.environment.values())
    made = docker.container(name + NEW)
    if made is None:
        raise Refusal(f"The description of {name} must not have a --name.")
    # With the anonymous volumes that Docker has just made for it, unless it names an existing one.
    docker.ask("DELETE", f"/containers/{made['Id']}", v="1")
    draft = docker.blueprint_of(made)
    variables = [f"{key}={value}" for key, value in {**draft.environment, **run.environment}.items()]
    return draft.having({"Env": variables})


def _require_alike(name: str, old: Blueprint, draft: Blueprint, with_network: bool) -> None:
    """Before a move, the description must also have the network that the way back will take from it."""
    draft = copy_plan.with_volumes_of(old, draft).having(SecurityOpt=old.host.get("SecurityOpt"))
    if differing := copy_plan.differences(old, draft, with_network):
        raise Refusal(f"The description of {name} differs from the container in {listed(differing, '; ')}. {_OR_COPY}")


def _require_no_dependants(docker: Api, name: str) -> None:
    if (old := docker.container(name)) is None:
        return
    tied: set[str] = set()
    for one in docker.containers():
        if one["Id"] == old["Id"] or _joins(docker.get("containers", one["Id"]), old):
            # A link shows as a further name, /LINKER/ALIAS.
            tied.update(path.split("/")[1] for path in one["Names"])
    if others := sorted(one for one in tied - {name} if not one.endswith(KEPT_ASIDE)):
        raise Refusal(
            f"The container {name} is tied to {listed(others)} by a link or a shared namespace, which a new "
            "one would break. Recreate them together by hand."
        )


def _joins(other: Mapping[str, Any] | None, container: Mapping[str, Any]) -> bool:
    """Older versions of Docker keep the name or the short ID that they were given."""
    modes = [other["HostConfig"].get(key) or "" for key in ("NetworkMode", "PidMode", "IpcMode")] if other else []
    joined = [mode.partition(":")[2].lstrip("/") for mode in modes if mode.startswith("container:")]
    return any(one in (container["Name"][1:], container["Id"], container["Id"][:12]) for one in joined)


def _override(docker: Api, recipe: Recipe, compose: Compose, old: Blueprint | None) -> str:
    """Raises Refusal unless Compose would make the same container again."""
    name, secrets = recipe.name, list(old.environment.values()) if old else []
    project = json.loads(_client(docker, name, ["compose", *compose.options, "config", "--format=json"], secrets))
    if old:
        description_parser.require_same_source(name, old, compose, project)
        image = description_parser.service_in(project, compose).get("image")
        is_its_tag = image in (None, old.config["Image"]) or old.config["Image"] == old.image
        if not is_its_tag and not docker.is_image_of(str(image), old):
            raise Refusal(f"The description of {name} names the image {image}, which it does not run. {_OR_COPY}")
    return description_parser.override(
        project, compose, recipe.security_opts, bool(recipe.host_network), recipe.extra_hosts
    )


def _bring_up(docker: Api, name: str, compose: Compose, override: str, old: Blueprint | None) -> None:
    """Compose removes the old container itself, and takes over its volumes. The spare stands in for it."""
    if old:
        override += f"    image: {json.dumps(docker.image_name(old))}\n"
    up = ["up", "--detach", "--force-recreate", "--no-deps", *(["--no-build", "--pull=never"] if old else [])]
    arguments = ["compose", *compose.options, "--file=-", *up, "--", compose.service]
    _client(docker, name, arguments, old.environment.values() if old else [], override)


def _client(docker: Api, name: str, arguments: Sequence[str], secrets: Iterable[str], stdin: str = "") -> str:
    output = docker.host.attempt(["docker", f"--host={docker.address}", *arguments], stdin or None)
    if output.status != 0:
        reason = description_parser.without_secrets(output.stderr, secrets).strip()[-500:]
        raise HostError(f"Docker could not make {name} from its description: {reason}")
    return output.stdout
