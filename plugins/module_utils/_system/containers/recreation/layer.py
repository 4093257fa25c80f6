"""The files that go with a container: those in its writable layer."""

from __future__ import annotations

import base64
import hashlib
import itertools
import posixpath
from typing import Iterator, Sequence

from ...._core.errors import Refusal, listed
from ..engine import Client, Instance
from ..model import FILES_RISK

_NOT_DATA = ("/run", "/tmp")
# The official nginx image adds this line to this file whenever a container first starts.
_NGINX_SITE, _NGINX_LINE = "/etc/nginx/conf.d/default.conf", b"\n    listen  [::]:80;"
# The engine is asked about each.
_MOST_LISTED = 20
_SAVED = "hotpath-saved"


def losses(client: Client, name: str) -> list[str]:
    """A sentence for it, and for each of its replicas, whose files would go."""
    found = client.find(name)
    containers = {one.name: one for one in (found, *client.replicas(found))} if found else {}
    return [
        f"Recreating the container {one.name} loses these files, which are in no volume: {files}."
        for one in containers.values()
        if (files := files_of(client, one))
    ]


def refusal(engine: str, lost: Sequence[str]) -> Refusal:
    return Refusal(
        f"{' '.join(lost)} '{engine} diff' lists them all. Save those that you need with '{engine} cp', and give the "
        f"container a volume for them. To go ahead and lose them, add {FILES_RISK} to accept (hotpath_accept in the "
        "playbooks).",
        FILES_RISK,
    )


def save(client: Client, name: str, container: Instance) -> None:
    """As an image, since a container that stayed would go with --rm, and Compose would start or remove it."""
    if files := files_of(client, container):
        tag = f"{container.id[:12]}-{name}"[:128]
        client.commit(container, _SAVED, tag)
        client.warnings.append(
            f"The new container {name} had written these files before the old one returned: {files}. They are saved "
            f"in the image {_SAVED}:{tag}. To get them, run '{client.name} create --name saved {_SAVED}:{tag}' and "
            f"'{client.name} cp'. Then remove that container and the image."
        )


def files_of(client: Client, container: Instance) -> str:
    """A list for a message, which is empty where there are none."""
    files = list(itertools.islice(_files(client, container), _MOST_LISTED + 1))
    return listed(files[:_MOST_LISTED], most=_MOST_LISTED) + (", and more" if files[_MOST_LISTED:] else "")


def _files(client: Client, container: Instance) -> Iterator[str]:
    changes = client.changes(container.id)
    # The engine makes an empty file or folder to mount on.
    spared = tuple(f"{path.rstrip('/')}/" for path in (*_NOT_DATA, *container.mount_points))
    for path in sorted(set(changes) - set(map(posixpath.dirname, changes))):
        if f"{path}/".startswith(spared):
            continue
        if (path, changes[path]) == (_NGINX_SITE, "changed") and _is_stock_site(client, container.id):
            continue
        if changes[path] == "deleted":
            yield f"{path} (deleted, and would return)"
        elif client.holds_data(container.id, path):
            yield path


def _is_stock_site(client: Client, container: str) -> bool:
    """Whether it has, but for that line, the checksum that Debian's or Alpine's package gives it."""
    packaged = client.content_of(container, _NGINX_SITE).replace(_NGINX_LINE, b"", 1)
    try:
        debians = f"{_NGINX_SITE} {hashlib.md5(packaged).hexdigest()}".encode()
        alpines = b"R:default.conf\nZ:Q1" + base64.b64encode(hashlib.sha1(packaged).digest())
    except ValueError:
        # A host in FIPS mode has neither.
        return False
    lists = {"/var/lib/dpkg/status": debians, "/lib/apk/db/installed": alpines}
    return any(entry in client.content_of(container, path) for path, entry in lists.items())
