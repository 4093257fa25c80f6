"""Users' own containers, from their processes. To ask a user's Podman would run a program as that user."""

from __future__ import annotations

import pwd
import re

from ...._core.host import Host
from ...._core.machine import fields
from ...systemd import processes
from ..model import Rootless

_MONITOR, _CARRIERS = "conmon", ("pasta", "slirp4netns", "rootlessport")
# Any user can write anything on a command line.
_NAME = re.compile(r"\0-n\0(\w[\w.-]{0,99})\0", re.ASCII)


def observe(host: Host) -> list[Rootless]:
    names: dict[tuple[int, str], None] = {}
    carriers: dict[int, dict[str, float]] = {}
    for pid, program in processes.named(host, _MONITOR, *_CARRIERS).items():
        user = int(fields(host.read(f"/proc/{pid}/status") or "", ":").get("Uid", "0").split()[0])
        if user and program == _MONITOR and (name := _NAME.search(host.read(f"/proc/{pid}/cmdline") or "")):
            names[user, name[1]] = None
        for carrier in (one for one in _CARRIERS if program.startswith(one)):
            own = carriers.setdefault(user, {})
            own[carrier] = own.get(carrier, 0) + processes.cpu_seconds(host, pid)
    return [Rootless(name, _user_name(user), carriers.get(user, {})) for user, name in sorted(names)]


def _user_name(user: int) -> str:
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return str(user)
