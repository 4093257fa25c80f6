"""The files that go with a container: those in its writable layer."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import itertools
import posixpath
from typing import Any, Iterator, Mapping, Sequence

from ...._core.errors import Refusal, listed
from ..docker.aside import FILES_RISK
from .api import Absent, Docker
from .copy_plan import COMPOSE, PROJECT, SERVICE

# The last two are where Docker mounts its --init.
_NOT_DATA = ("/run", "/tmp", "/sbin/docker-init", "/usr/sbin/docker-init")
_CHANGED, _DELETED = 0, 2
# The official nginx image adds this line to this file whenever a container first starts.
_NGINX_SITE, _NGINX_LINE = "/etc/nginx/conf.d/default.conf", b"\n    listen  [::]:80;"
# Go's bits for a folder, a pipe and a socket.
_HOLDS_NOTHING = 1 << 31 | 1 << 25 | 1 << 24
# Docker is asked about each.
_MOST_LISTED = 20
_SAVED = "hotpath-saved"


def losses(docker: Docker, names: Sequence[str]) -> list[str]:
    """A sentence for each container whose files would go. Compose recreates all replicas of a service at once."""
    containers = {name: one for name in names if (one := docker.container(name))}
    for labels in [one["Config"].get("Labels") or {} for one in containers.values()]:
        if PROJECT in labels and SERVICE in labels:
            same = [f"{key}={labels[key]}" for key in (PROJECT, SERVICE)]
            replicas = (docker.container(one["Id"]) for one in docker.containers(*same, f"{COMPOSE}oneoff=False"))
            containers.update({one["Name"][1:]: one for one in replicas if one})
    return [
        f"Recreating the container {name} loses these files, which are in no volume: {files}."
        for name, one in containers.items()
        if (files := files_of(docker, one))
    ]


def refusal(lost: Sequence[str]) -> Refusal:
    return Refusal(
        f"{' '.join(lost)} 'docker diff' lists them all. Save those that you need with 'docker cp', and give the "
        f"container a volume for them. To go ahead and lose them, add {FILES_RISK} to accept (hotpath_accept in the "
        "playbooks).",
        FILES_RISK,
    )


def save(docker: Docker, name: str, container: Mapping[str, Any]) -> None:
    """As an image, since a container that stayed would go with --rm, and Compose would start or remove it."""
    if not (files := files_of(docker, container)):
        return
    config, tag = container["Config"], f"{container['Id'][:12]}-{name}"[:128]
    # Docker fills in what is left out. The image must hold no secret, and belong to no Compose project.
    blank = {
        "Env": [f"{entry.partition('=')[0]}=" for entry in config.get("Env") or []],
        "Labels": dict.fromkeys(config.get("Labels") or {}, ""),
    }
    docker.ask("POST", "/commit", blank, container=container["Id"], repo=_SAVED, tag=tag)
    docker.warnings.append(
        f"The new container {name} had written these files before the old one returned: {files}. They are saved in "
        f"the image {_SAVED}:{tag}. To get them, run 'docker create --name saved {_SAVED}:{tag}' and 'docker cp'. "
        "Then remove that container and the image."
    )


def files_of(docker: Docker, container: Mapping[str, Any]) -> str:
    """A list for a message, which is empty where there are none."""
    files = list(itertools.islice(_files(docker, container), _MOST_LISTED + 1))
    return listed(files[:_MOST_LISTED], most=_MOST_LISTED) + (", and more" if files[_MOST_LISTED:] else "")


def _files(docker: Docker, container: Mapping[str, Any]) -> Iterator[str]:
    changes = {one["Path"]: one["Kind"] for one in docker.ask("GET", f"/containers/{container['Id']}/changes") or []}
    # Docker makes an empty file or folder to mount on.
    mounted = [
        *(one["Destination"] for one in container["Mounts"] or []),
        *(container["HostConfig"].get("Tmpfs") or {}),
    ]
    spared = tuple(f"{path.rstrip('/')}/" for path in (*_NOT_DATA, *mounted))
    for path in sorted(set(changes) - set(map(posixpath.dirname, changes))):
        if f"{path}/".startswith(spared):
            continue
        if (path, changes[path]) == (_NGINX_SITE, _CHANGED) and _is_stock_site(docker, container["Id"]):
            continue
        if changes[path] == _DELETED:
            yield f"{path} (deleted, and would return)"
            continue
        with contextlib.suppress(Absent):
            if not docker.mode_of(container["Id"], path) & _HOLDS_NOTHING:
                yield path


def _is_stock_site(docker: Docker, container: str) -> bool:
    """Whether it has, but for that line, the checksum that Debian's or Alpine's package gives it."""
    packaged = docker.content_of(container, _NGINX_SITE).replace(_NGINX_LINE, b"", 1)
    try:
        debians = f"{_NGINX_SITE} {hashlib.md5(packaged).hexdigest()}".encode()
        alpines = b"R:default.conf\nZ:Q1" + base64.b64encode(hashlib.sha1(packaged).digest())
    except ValueError:
        # A host in FIPS mode has neither.
        return False
    lists = {"/var/lib/dpkg/status": debians, "/lib/apk/db/installed": alpines}
    return any(entry in docker.content_of(container, path) for path, entry in lists.items())
