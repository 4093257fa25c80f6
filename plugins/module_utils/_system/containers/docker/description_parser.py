"""What a user says of a container: the arguments of `docker run`, or of `docker compose`."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from typing import Any, Iterable, Mapping, Sequence

from ...._core.errors import Refusal, listed
from ..model import UNCONFINED, profile_in, with_profile
from .copy_plan import COMPOSE, PROJECT, SERVICE, Blueprint

# Flags without a value may stand before the e.
_ENVIRONMENT = re.compile(r"(?:--env(?:=|$)|-(?P<flags>[ditPq]*)e=?)(?P<value>.*)", re.DOTALL)
# Shorter ones are no secrets, and would match all over a message.
_SHORTEST_SECRET = 4


@dataclass(frozen=True)
class Run:
    # Those of `docker create`, without the variables.
    options: list[str]
    image: str
    command: list[str]
    environment: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Compose:
    service: str
    options: list[str]


def run_in(text: str, name: str) -> Run:
    described = _mapping(text, name, "image", ("options", "network", "command"))
    words, options, environment = iter([*described["network"], *described["options"]]), [], {}
    for word in words:
        match = _ENVIRONMENT.fullmatch(word)
        if match is None:
            options.append(word)
            continue
        key, has_value, value = (match["value"] or next(words, "")).partition("=")
        options += [f"-{match['flags']}"] if match["flags"] else []
        options += [] if has_value else [f"--env={key}"]
        environment.update({key: value} if has_value else {})
    # `docker create` does not know how to detach.
    options = [word.replace("d", "") if re.fullmatch("-[ditPq]+", word) else word for word in options]
    options = [word for word in options if word not in ("-", "--detach", "--detach=true")]
    return Run(options, described["image"], described["command"], environment)


def compose_in(text: str, name: str) -> Compose:
    described = _mapping(text, name, "service", ("options",))
    if not any(word.startswith(("-f", "--file")) for word in described["options"]):
        raise Refusal(f"The description of {name} needs a --file among its options.")
    return Compose(described["service"], described["options"])


def require_same_source(name: str, old: Blueprint, compose: Compose, project: Mapping[str, Any]) -> None:
    """`project` is what Compose makes of the description."""
    labels, given = old.labels, [os.path.basename(re.sub("^(-f|--file)=?", "", one)) for one in compose.options]
    for path in labels.get(f"{COMPOSE}project.config_files", "-").split(","):
        if os.path.basename(path) not in ("-", *given):
            raise Refusal(f"{name} was also made from {path}. Add --file={path} to its options.")
    if labels.get(SERVICE) != compose.service:
        raise Refusal(f"{name} was not made from the service {compose.service}. Correct its description.")
    if labels.get(PROJECT) != project["name"]:
        raise Refusal(
            f"{name} belongs to the Compose project {labels.get(PROJECT)}, and its description would start a second "
            f"one, {project['name']}. Add --project-name={labels.get(PROJECT)} to its options."
        )
    wanted = service_in(project, compose).get("environment") or {}
    # Compose prints each $ twice.
    wanted = {key: value and value.replace("$$", "$") for key, value in wanted.items() if value is not None}
    if keys := [key for key, value in sorted(wanted.items()) if old.environment.get(key) != value]:
        raise Refusal(
            f"The description of {name} gives it another environment than it has ({listed(keys)}). Give variables "
            "that your shell usually sets with --env-file, or leave the description out to have the container copied."
        )


def service_in(project: Mapping[str, Any], compose: Compose) -> dict[str, Any]:
    if compose.service not in project["services"]:
        raise Refusal(f"The Compose files have no service {compose.service}. Give its --profile, if it has one.")
    return dict(project["services"][compose.service])


def override(
    project: Mapping[str, Any], compose: Compose, security_opts: Sequence[str], to_host: bool, names: Sequence[str]
) -> str:
    """A further Compose file, which changes only what is asked."""
    theirs = service_in(project, compose).get("security_opt") or []
    # Docker does not list this one among a container's options.
    options = [*security_opts, *(one for one in theirs if one.startswith("systempaths"))]
    if (profile_in(options) or UNCONFINED).startswith("{"):
        # Compose takes a profile only from a file, and its own files name that.
        options = with_profile(options, profile_in(theirs))
    lines = [f"security_opt: !override {_quoted(options)}", f"extra_hosts: {_quoted(names)}"]
    lines += ["network_mode: host", "networks: !reset []", "ports: !reset []"] if to_host else []
    return f"services:\n  {json.dumps(compose.service)}:\n" + "".join(f"    {line}\n" for line in lines)


def without_secrets(message: str, values: Iterable[str]) -> str:
    for value in sorted((one for one in values if len(one) >= _SHORTEST_SECRET), key=len, reverse=True):
        message = message.replace(value, "********")
    return message


def _quoted(words: Sequence[str]) -> str:
    return json.dumps(list(words)).replace("$", "$$")


def _mapping(text: str, name: str, required: str, lists: Sequence[str]) -> dict[str, Any]:
    try:
        described = json.loads(text)
    except ValueError:
        described = None
    if not isinstance(described, dict) or not described.get(required):
        raise Refusal(f"The description of {name} must be a mapping, with its {required}.")
    if wrong := [key for key in lists if not isinstance(described.get(key) or [], list)]:
        raise Refusal(f"In the description of {name}, {listed(wrong)} must be a list.")
    return {required: str(described[required]), **{key: list(map(str, described.get(key) or [])) for key in lists}}
