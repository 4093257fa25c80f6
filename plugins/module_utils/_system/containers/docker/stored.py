"""The containers of a stopped Docker, from its own files. Asking its socket would start it."""

from __future__ import annotations

import json

from ...._core.errors import HotpathError
from ...._core.host import Host
from ...._core.record import Record
from ..model import UNCONFINED, Container, Live
from .daemon import Daemon
from .profile_plan import ProfileSetting


def observe(host: Host, found: Daemon) -> Live | None:
    """With what decides their seccomp profile. None where the files are not where, or as, they are expected."""
    try:
        folder = f"{found.setting('data-root', '/var/lib/docker')}/containers"
        # With remapped users, they lie in a folder of that user's.
        if found.setting("userns-remap", "") or not host.exists(folder):
            return None
        containers = [_read(host, f"{folder}/{name}") for name in host.names_in(folder)]
        return Live(ProfileSetting(found).without_ours(Record()), False, containers)
    except (HotpathError, ValueError, KeyError, TypeError):
        return None


def _read(host: Host, folder: str) -> Container:
    saved, given = (json.loads(host.read(f"{folder}/{name}.json") or "") for name in ("config.v2", "hostconfig"))
    return Container(
        name=saved["Name"].lstrip("/"),
        id=saved["ID"],
        running=False,
        privileged=given["Privileged"],
        security_opts=given["SecurityOpt"] or [],
        saved_as_unconfined=saved["SeccompProfile"] == UNCONFINED,
    )
