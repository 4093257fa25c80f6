"""The files of sysctls: the kernel's, and those that set them at boot."""

from __future__ import annotations

from fnmatch import fnmatchcase

from ..._core.host import Host
from . import sysctl_parser

# Of two files with one name, the later folder's counts.
_FOLDERS = ("/lib/sysctl.d", "/usr/lib/sysctl.d", "/usr/local/lib/sysctl.d", "/run/sysctl.d", "/etc/sysctl.d")


def matching(host: Host, pattern: str) -> list[str]:
    paths = [""]
    for part in sysctl_parser.slashed(pattern).split("/"):
        paths = [f"{at}/{name}" for at in paths for name in host.names_in(f"/proc/sys{at}") if fnmatchcase(name, part)]
    return [sysctl_parser.dotted(path[1:]) for path in paths]


def drop_ins(host: Host) -> list[str]:
    """In the order in which they are read."""
    files = {name: f"{folder}/{name}" for folder in _FOLDERS for name in host.names_in(folder)}
    return [files[name] for name in sorted(files) if name.endswith(".conf")]


def configured(host: Host, without: str) -> dict[str, str]:
    """By sysctl, the value that a boot would give it without one of the files."""
    texts = (host.read(path) or "" for path in (*drop_ins(host), "/etc/sysctl.conf") if path != without)
    return sysctl_parser.assignments("\n".join(texts))
