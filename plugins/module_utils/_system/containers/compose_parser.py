"""What Compose's labels say of a container, and where its file says a thing."""

from __future__ import annotations

import ipaddress
import re
from typing import Iterable, Mapping

from .model import Binding, Origin

_COMPOSE = "com.docker.compose."
# Our override sets it, since a container on the host's network no longer shows which ports are meant to be public.
PUBLISHED = "hotpath.published"
HEALTHY, COMPLETED = "service_healthy", "service_completed_successfully"
_BINDING = re.compile(r"\[?([0-9a-f.:]+)\]?:\d{1,5}:(\d{1,5})/(tcp|udp|sctp)", re.ASCII)
_KEY = re.compile(r"""( *)["']?([\w.-]+)["']? *:(?:\s|$)""")


def origin_in(labels: Mapping[str, str]) -> Origin | None:
    own = {key[len(_COMPOSE) :]: value for key, value in labels.items() if key.startswith(_COMPOSE)}
    if not own.get("project"):
        return None
    needs = [one.split(":") for one in own.get("depends_on", "").split(",") if one]
    return Origin(
        own["project"],
        own.get("service", ""),
        [path for path in own.get("project.config_files", "").split(",") if path.endswith((".yml", ".yaml"))],
        {one[0]: "".join(one[1:2]) for one in needs},
        own.get("oneoff") == "True",
        _bindings(labels[PUBLISHED]) if PUBLISHED in labels else None,
    )


def published_label(bindings: Iterable[Binding]) -> dict[str, str]:
    return {PUBLISHED: " ".join(map(str, bindings))}


def _bindings(text: str) -> list[Binding]:
    """What cannot be read counts as not published, and so stays closed."""
    found = []
    for match in filter(None, map(_BINDING.fullmatch, text.split())):
        try:
            found.append(Binding(match[3], int(match[2]), str(ipaddress.ip_address(match[1])), int(match[2])))
        except ValueError:
            continue
    return found


def line_of(text: str, *path: str) -> int | None:
    """The number of the line with the last of these nested keys. None where it comes from an anchor, or is inline."""
    stack: list[tuple[int, str]] = []
    for number, line in enumerate(text.lstrip("\ufeff").split("\n"), 1):
        if match := _KEY.match(line):
            stack = [*(one for one in stack if one[0] < len(match[1])), (len(match[1]), match[2])]
            if tuple(key for dummy, key in stack) == path:
                return number
    return None
