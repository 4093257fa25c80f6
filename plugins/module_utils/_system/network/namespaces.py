"""Who has a network stack of their own, as a bridged container does. The host's sysctls do not reach into one."""

from __future__ import annotations

import contextlib
import re

from ..._core.errors import HostError
from ..._core.host import Host

_IN_EACH = re.compile(r"net\.((ipv4|ipv6|unix|mptcp|netfilter)\..*|core\.somaxconn)")
_SHARED = re.compile(
    r"net\.ipv4\.((tcp|udp)_mem|tcp_max_orphans|tcp_allowed_congestion_control|neigh\.default\..*)"
    r"|net\.ipv6\.neigh\.default\..*|net\.netfilter\.nf_conntrack_(max|buckets|expect_max)"
)


def has_its_own(sysctl: str) -> bool:
    """Whether each network namespace has a value of its own."""
    return bool(_IN_EACH.fullmatch(sysctl)) and not _SHARED.fullmatch(sysctl)


def programs(host: Host) -> list[str]:
    """The first of each other namespace that has a route. A sandbox without a network has none."""
    seen, found = {host.link_target("/proc/self/ns/net"), None}, []
    for pid in sorted(filter(str.isdigit, host.names_in("/proc")), key=int):
        if (namespace := host.link_target(f"/proc/{pid}/ns/net")) in seen:
            continue
        seen.add(namespace)
        with contextlib.suppress(HostError):
            ipv4, ipv6 = ((host.read(f"/proc/{pid}/net/{name}") or "").splitlines() for name in ("route", "ipv6_route"))
            if ipv4[1:] or any(not row.endswith(" lo") for row in ipv6):
                found.append((host.read(f"/proc/{pid}/comm") or pid).strip())
    return sorted(set(found))
