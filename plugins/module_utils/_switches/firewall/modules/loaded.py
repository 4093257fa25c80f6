"""Reads the kernel's firewall modules, what keeps them loaded, and whether connections are still tracked."""

from __future__ import annotations

import errno
import os
import re
import socket
from dataclasses import dataclass, field

from ...._core import machine
from ...._core.host import Host
from ...._system.netfilter import reader

SETTINGS = "/proc/sys/net/netfilter"
_FIREWALL = re.compile(
    r"ip6?_tables|ip6?table_\w+|ip6?t_\w+|x_tables|xt_\w+|nf_tables(_\w+)?|nft_\w+|nfnetlink"
    r"|nf_(conntrack|conncount|nat|defrag|reject|log|dup|socket|tproxy|synproxy|flow_table)(_\w+)?"
)
# The kernel answers this option from the connection's entry in the tracking table.
_ORIGINAL_DESTINATION = 80
_LOOPBACKS = ((socket.AF_INET, "127.0.0.1", socket.IPPROTO_IP), (socket.AF_INET6, "::1", socket.IPPROTO_IPV6))


@dataclass(frozen=True)
class Module:
    # The modules that depend on it.
    holders: list[str]
    # By those, by rules and by programs. None where the kernel cannot unload it.
    uses: int | None


@dataclass(frozen=True)
class Modules:
    # The firewall's own. None where the kernel has no loadable modules.
    loaded: dict[str, Module] | None = field(default_factory=dict)
    in_container: bool = False
    # Why nothing may be unloaded, if so.
    obstacle: str | None = None
    # Connection tracking's sysctls, which go with its module. Empty without it.
    tracking: dict[str, str] = field(default_factory=dict)


def observe(host: Host, for_unloading: bool) -> Modules:
    text, in_container = host.read("/proc/modules"), machine.is_container(host)
    loaded = None if text is None else parse(text)
    names = [name for name in host.names_in(SETTINGS) if name.startswith("nf_conntrack_")]
    return Modules(
        loaded=loaded,
        in_container=in_container,
        obstacle=_obstacle(host) if for_unloading and loaded and not in_container else None,
        tracking={name: (host.read(f"{SETTINGS}/{name}") or "").strip() for name in names},
    )


def parse(text: str) -> dict[str, Module]:
    loaded = {}
    for name, dummy, uses, users in (words[:4] for words in map(str.split, text.splitlines()) if len(words) >= 4):
        if _FIREWALL.fullmatch(name):
            holders = [one for one in users.split(",") if one not in ("", "-", "[permanent]")]
            loaded[name] = Module(holders, int(uses) if uses.isdecimal() and "[permanent]" not in users else None)
    return loaded


def _obstacle(host: Host) -> str | None:
    if (host.read("/proc/sys/kernel/modules_disabled") or "").strip() == "1":
        return "kernel.modules_disabled is set"
    if not host.exists(f"/lib/modules/{os.uname().release}/modules.dep"):
        return "the running kernel's modules are no longer installed, so none could be loaded again"
    # A table with only a policy does not hold its module, and would vanish with it.
    for path in _other_namespaces(host):
        if _has_tables(host, path):
            return f"the network namespace {path} has firewall tables of its own, or cannot be read"
    return None


def _other_namespaces(host: Host) -> list[str]:
    paths = [f"/proc/{name}/ns/net" for name in host.names_in("/proc") if name.isdecimal()]
    distinct = {host.link_target(path): path for path in paths}
    own = host.link_target("/proc/self/ns/net")
    named = [f"/run/netns/{name}" for name in host.names_in("/run/netns")]
    return [path for identity, path in distinct.items() if identity not in (None, own)] + named


def _has_tables(host: Host, namespace: str) -> bool:
    lists = [path for path in reader.LEGACY_TABLE_LISTS.values() if host.exists(path)]
    questions = [["cat", *lists]] if lists else []
    questions += [["nft", "list", "chains"]] if host.has("nft") and reader.nftables_may_be_loaded(host) else []
    answers = [host.attempt(["nsenter", f"--net={namespace}", *question]) for question in questions]
    # A process that has ended meanwhile took its namespace along.
    return any(answer.stdout or (answer.status != 0 and host.exists(namespace)) for answer in answers)


def tracks_connections() -> bool | None:
    """A loaded module does not tell, so one is opened. None where that fails."""
    answers = [_is_tracked(*loopback) for loopback in _LOOPBACKS]
    return True if any(answers) else answers[0]


def _is_tracked(family: int, address: str, level: int) -> bool | None:
    try:
        with socket.socket(family) as server, socket.socket(family) as client:
            server.bind((address, 0))
            server.listen()
            client.settimeout(1)
            client.connect(server.getsockname())
            client.getsockopt(level, _ORIGINAL_DESTINATION, 28)
    except OSError as error:
        return False if error.errno in (errno.ENOENT, errno.ENOPROTOOPT) else None
    return True
