"""The directories, accounts and system calls that a rule names. It does not load where one is missing."""

from __future__ import annotations

import grp
import os
import pwd
import re
from typing import Iterable, NamedTuple

from ..._core.host import Host

_ACCOUNT = re.compile(r"(?:[esa]|fs|login|obj_)?([ug])id[!<>=&]+(?!unset$)([^\d!<>=&-].*)")
# ausyscall 2.8 does not read b32 and b64, and answers them for the machine's own architecture.
_32_BITS = {"x86_64": "i386", "aarch64": "arm", "ppc64": "ppc", "s390x": "s390"}


class Need(NamedTuple):
    # "directory", "user", "group" or "system call".
    kind: str
    name: str
    # Of a system call; empty for the machine's own.
    arch: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" + (f" for arch={self.arch}" if self.arch else "")


def of(rule: str) -> list[Need]:
    words, arch = re.split(r"(?<!\\) ", rule), ""
    found: list[Need] = []
    for option, value in zip(words, (word.replace("\\ ", " ") for word in words[1:])):
        field, dummy, content = (
            value.partition("=") if option == "-F" else ("path" if option == "-w" else "", "", value)
        )
        account = _ACCOUNT.fullmatch(value) if option == "-F" else None
        if account:
            found.append(Need("user" if account[1] == "u" else "group", account[2]))
        elif field == "arch":
            arch = content
        elif field in ("path", "exe", "dir") and content.startswith("/"):
            # The kernel can watch a file that is missing, but not one whose directory is.
            found.append(Need("directory", content if field == "dir" else os.path.dirname(content.rstrip("/")) or "/"))
        elif option == "-S" and "io_uring" not in words[1]:
            names = [name.lower() for name in value.split(",") if name[:1].isalpha() and name != "all"]
            found += [Need("system call", name, arch) for name in names]
    return found


def missing(host: Host, rules: Iterable[str]) -> frozenset[Need]:
    wanted = {need for rule in rules for need in of(rule)}
    lacking = {need for need in wanted if need.kind == "directory" and not host.exists(need.name)}
    lacking |= {need for need in wanted if need.kind in ("user", "group") and not _has_account(need)}
    calls = {need for need in wanted if need.kind == "system call"}
    for arch in {need.arch for need in calls}:
        names = _unknown_calls(host, arch, {need.name for need in calls if need.arch == arch})
        lacking |= {Need("system call", name, arch) for name in names}
    return frozenset(lacking)


def _unknown_calls(host: Host, arch: str, names: set[str]) -> list[str]:
    """To the library that auditctl uses, which may know fewer than the kernel."""
    own = os.uname().machine
    machine = {"": own, "b64": own, "b32": _32_BITS.get(own)}.get(arch, arch)
    if not machine or not machine[0].isalpha() or not host.has("ausyscall"):
        return []
    table = host.attempt(["ausyscall", machine, "--dump"]).stdout.split()
    # The table has one name for each call, and some have two.
    doubtful = names.difference(table) if table else ()
    return [name for name in doubtful if host.attempt(["ausyscall", machine, name, "--exact"]).status != 0]


def _has_account(need: Need) -> bool:
    try:
        (pwd.getpwnam if need.kind == "user" else grp.getgrnam)(need.name)
    except (KeyError, ValueError):
        return False
    return True
