"""The systemd directives that install a seccomp filter."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Mapping

from ..._core.drop_in import HEADER


@dataclass(frozen=True)
class Directive:
    name: str
    # What the service may do without it.
    allows: str
    # The value that clears it in a drop-in, and how `systemctl show` then prints it.
    reset: str = "no"
    shown_off: tuple[str, ...] = ("no",)
    # Whether it also hides paths, drops capabilities or makes a namespace.
    beyond_seccomp: bool = False

    @property
    def label(self) -> str:
        return f"{self.name}, which is more than a seccomp filter" if self.beyond_seccomp else self.name


DIRECTIVES = (
    Directive("SystemCallFilter", "make any system call", "", ("~", "")),
    Directive("SystemCallLog", "make system calls without their being logged", "", ("~", "")),
    Directive("SystemCallArchitectures", "use other architectures' system calls", "", ("",)),
    # Here an empty value denies every family.
    Directive("RestrictAddressFamilies", "open sockets of any address family", "", ("~",)),
    Directive("RestrictNamespaces", "create and enter namespaces"),
    Directive("RestrictRealtime", "ask for realtime scheduling"),
    Directive("RestrictSUIDSGID", "create setuid and setgid files"),
    Directive("LockPersonality", "change its execution domain"),
    Directive("MemoryDenyWriteExecute", "map memory both writable and executable"),
    Directive("PrivateDevices", "see the host's devices and, as root, create them or do raw I/O", beyond_seccomp=True),
    Directive("ProtectClock", "set the clock, as root", beyond_seccomp=True),
    Directive("ProtectHostname", "change the host name, as root", beyond_seccomp=True),
    Directive("ProtectKernelTunables", "write to /proc/sys and /sys, as root", beyond_seccomp=True),
    Directive("ProtectKernelModules", "load and unload kernel modules, as root", beyond_seccomp=True),
    Directive("ProtectKernelLogs", "read and write the kernel's log, as root", beyond_seccomp=True),
)


def in_force(properties: Mapping[str, str]) -> list[Directive]:
    """A directive that this systemd does not know is missing from its properties."""
    return [one for one in DIRECTIVES if one.name in properties and properties[one.name] not in one.shown_off]


def unprintable(properties: Mapping[str, str]) -> list[Directive]:
    """Old releases, such as 219 and 239, show this whether the directive is set or not."""
    return [one for one in DIRECTIVES if properties.get(one.name) == "[unprintable]"]


def shown_from_text(directive: Directive, unit_text: str) -> str:
    """What a newer systemd would show, as far as in_force cares. An empty assignment clears those before it."""
    values = re.findall(rf"^[ \t]*{directive.name}[ \t]*=(.*)", unit_text, re.MULTILINE)
    return "set" if values and values[-1].strip() else directive.shown_off[0]


def reset_by(drop_in: str | None) -> list[Directive]:
    lines = (drop_in or "").splitlines()
    return [one for one in DIRECTIVES if f"{one.name}={one.reset}" in lines]


def render(directives: list[Directive]) -> str:
    return HEADER + "[Service]\n" + "".join(f"{one.name}={one.reset}\n" for one in DIRECTIVES if one in directives)
