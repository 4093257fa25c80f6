"""The files and programs that set the same things, after we have."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Mapping

from ..._core.host import Host
from ..._system.network import sysctl_files, sysctl_parser
from ..._system.systemd import units
from .settings import Setting, Value

_PROFILE_FOLDERS = ("/etc/tuned/profiles", "/etc/tuned", "/usr/lib/tuned/profiles", "/usr/lib/tuned")
# By kind of setting, the option of a tuned profile that changes it.
_TUNED_OPTIONS = {"queues": "channels", "coalescing": "coalesce", "gro": "features", "interrupts": "isolated_cores"}


@dataclass(frozen=True)
class Rival:
    name: str
    when: str
    sets: dict[str, str]


def observe(host: Host, our_file: str) -> list[Rival]:
    later = [path for path in sysctl_files.drop_ins(host) if os.path.basename(path) > os.path.basename(our_file)]
    found = [
        Rival(path, "when it is loaded again", sysctl_parser.assignments(host.read(path) or ""))
        for path in (*later, "/etc/sysctl.conf")
    ]
    if sysctl_parser.assignments(host.read("/etc/ufw/ufw.conf") or "").get("ENABLED", "").lower() == "yes":
        path = "".join(re.findall(r"(?m)^IPT_SYSCTL=[\"']?([^\s\"']+)", host.read("/etc/default/ufw") or "")[-1:])
        found.append(Rival(path, "when ufw is reloaded", sysctl_parser.assignments(host.read(path) or "")))
    active = (host.read("/etc/tuned/active_profile") or "").split()
    if active and units.show(host, ["tuned.service"])[0].active:
        found.append(
            Rival(f"tuned's profile {' '.join(active)}", "when tuned restarts", _profiles(host, active, set()))
        )
    return found


def overruling(rivals: list[Rival], wanted: Mapping[Setting, Value]) -> list[str]:
    told = []
    for rival in rivals:
        for setting, value in wanted.items():
            name = setting.target if setting.kind == "sysctl" else _TUNED_OPTIONS.get(setting.kind, "")
            patterns = [one for key, one in rival.sets.items() if sysctl_parser.covers(key, name)]
            theirs, ours = rival.sets.get(name, "".join(patterns[-1:])), value.get("value", "")
            if name and theirs and sysctl_parser.as_printed(name, theirs, ours) != ours:
                told.append(f"{rival.name} also sets {setting.title} ({theirs}), and may overrule us {rival.when}.")
    return told


def _profiles(host: Host, names: list[str], seen: set[str]) -> dict[str, str]:
    """A profile's own settings come after those that it includes."""
    sets: dict[str, str] = {}
    for name in [name for name in names if name not in seen]:
        texts = (host.read(f"{folder}/{name}/tuned.conf") for folder in _PROFILE_FOLDERS)
        own = sysctl_parser.assignments(next(filter(None, texts), ""))
        sets.update({**_profiles(host, re.findall(r"[\w.-]+", own.get("include", "")), {*seen, name}), **own})
    return sets
