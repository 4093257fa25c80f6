"""Asks root's Podman. Its first command would create its storage and load modules, so an unused one is never run."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from ...._core.errors import HostError
from ...._core.host import Host

PROGRAM = "podman"
# It makes this file in its first command after a boot.
ALIVE = "/run/libpod/alive"
# Root's environment may point at another machine.
COMMAND = ("timeout", "900", PROGRAM, "--remote=false")
_GONE = re.compile("no such (container|object)|not found", re.IGNORECASE)


def is_in_use(host: Host) -> bool:
    # Run by anyone else, it would show that user's containers, and make a storage for them.
    if os.geteuid() != 0:
        raise HostError("Reading Podman's containers needs root.")
    moved = re.findall(r"""(?m)^\s*graphroot\s*=\s*["'](.+?)["']""", host.read("/etc/containers/storage.conf") or "")
    root = moved[-1] if moved else "/var/lib/containers/storage"
    return any(map(host.exists, (ALIVE, f"{root}/db.sql", f"{root}/libpod/bolt_state.db")))


def described(host: Host, kind: str, *listing: str) -> list[dict[str, Any]]:
    """Every container, or every network."""
    names = host.run([*COMMAND, kind, "ls", "--quiet", *listing]).split() if is_in_use(host) else []
    return inspect(host, kind, *names) if names else []


def inspect(host: Host, kind: str, *names: str) -> list[dict[str, Any]]:
    """Without those that do not exist."""
    output = host.attempt([*COMMAND, kind, "inspect", "--", *names])
    if output.status != 0 and not _GONE.search(output.stderr):
        raise HostError(f"Podman did not describe its {kind}s: {output.stderr.strip()[-300:]}")
    return list(json.loads(output.stdout or "[]"))
