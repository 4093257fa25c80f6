"""What will run iptables later, whatever its name: jobs, hooks and services, and the scripts that they name."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterator

from ...._core.errors import HostError
from ...._core.host import Host
from ...._system.netfilter.dump import LOADERS
from .. import owners

# Files, and folders of them, whose commands run unattended.
_PLACES = (
    *(f"/etc/cron.{name}" for name in ("d", "hourly", "daily", "weekly", "monthly")),
    "/etc/crontab", "/etc/anacrontab", "/var/spool/cron", "/etc/rc.local", "/etc/rc.d/rc.local", "/etc/network",
    "/etc/NetworkManager/dispatcher.d", "/etc/networkd-dispatcher", "/etc/dhcp", "/etc/letsencrypt/renewal-hooks",
    "/etc/letsencrypt/renewal",
)  # fmt: skip
_COMMANDS = ("ExecStartPre", "ExecStart", "ExecStartPost", "ExecReload", "ExecStop", "ExecStopPost")
# The switch has guards of their own for these.
_KNOWN = {*owners.BY_UNIT, *LOADERS, "nftables.service", "docker.service"}
_MOST_BYTES, _MOST_HOPS = 500_000, 3
_PATH = re.compile(r"(?<![\w$./}])/(?!dev/|proc/|sys/)[\w.@+/-]+")
_COMMENT = re.compile(r"(?m)^\s*#.*")
_PROGRAM = re.compile(r"(?<![\w-])ip6?tables(?:-legacy|-nft)?(-restore)?(?![\w./-])")
# Apart from the program, because scripts keep that in a variable. Python and others keep the words in a list.
_CHANGE = re.compile(r"""(?<![\w-])(?:-[AIDRP]|--append|--insert|--delete)["',\s]+[A-Za-z$%{<]""")
_TARGET = re.compile(r"\b(?:ACCEPT|DROP|REJECT|INPUT|OUTPUT|FORWARD|PREROUTING|POSTROUTING)\b")


def changes_rules(text: str) -> bool:
    code = _COMMENT.sub("", text)
    programs = _PROGRAM.findall(code)
    return any(programs) or bool(programs and _CHANGE.search(code) and _TARGET.search(code))


def observe(host: Host) -> list[str]:
    """Their names only: such files may hold keys."""
    texts = {path: _read(host, path) for place in _PLACES for path in _files_in(host, place, depth=2)}
    for unit, commands in _services(host).items():
        name = re.split(r"[@.]", unit)[0]
        settings = [f"/etc/{name}.conf", *_files_in(host, f"/etc/{name}", depth=1)]
        texts[unit] = "\n".join([commands, *(path for path in settings if path.endswith(".conf"))])
    for dummy in range(_MOST_HOPS):
        named = {path for text in texts.values() for path in _PATH.findall(_COMMENT.sub("", text))}
        texts.update({path: _read(host, path, only_scripts=True) for path in named.difference(texts)})
    return sorted(name for name, text in texts.items() if changes_rules(text))


def _services(host: Host) -> dict[str, str]:
    """The commands of each that runs, or that a boot, a timer or a socket will start."""
    wanted = ",".join(["Id", "ActiveState", "UnitFileState", "TriggeredBy", *_COMMANDS])
    services = {}
    for block in host.run(["systemctl", "show", "--all", f"--property={wanted}", "*.service"]).split("\n\n"):
        name = "".join(re.findall(r"(?m)^Id=(.*)", block))
        in_use = re.search(r"(?m)^(?:ActiveState=activ|UnitFileState=enabled|TriggeredBy=.)", block)
        if in_use and name not in _KNOWN and not name.startswith("hotpath-"):
            services[name] = "\n".join(re.findall(r"(?m)^Exec\w+=(.+)", block))
    return services


def _files_in(host: Host, path: str, depth: int) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    elif depth:
        for name in host.names_in(path):
            yield from _files_in(host, f"{path}/{name}", depth - 1)


def _read(host: Host, path: str, only_scripts: bool = False) -> str:
    """Empty for a program, and for what is not a file. Of the files that a command names, a log must not count."""
    is_wanted = not only_scripts or path.endswith((".conf", ".sh", ".py", ".pl", ".rb", ".php", ".js"))
    with contextlib.suppress(HostError):
        if os.path.isfile(path) and (is_wanted or host.start_of(path, 2) == b"#!"):
            content = host.start_of(path, _MOST_BYTES)
            return "" if b"\0" in content else content.decode(errors="replace")
    return ""
