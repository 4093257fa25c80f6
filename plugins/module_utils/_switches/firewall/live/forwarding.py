"""Whether the kernel forwards packets, and whether a firewall lets it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ...._core.host import Host
from ...._core.plan import LiveChange
from ...._system.network import sysctl_files, sysctl_parser

SYSCTL_FILE = "/etc/sysctl.d/zz-hotpath-forwarding.conf"
# By family.
KEYS = {"ip": "net.ipv4.ip_forward", "ip6": "net.ipv6.conf.all.forwarding"}
# Writing IPv4's key resets this one.
REDIRECTS = "net.ipv4.conf.all.accept_redirects"
# Those that make the kernel forward. An interface's `forwarding` does so only in IPv4.
_DECIDING = {
    "ip": re.compile(r"net\.ipv4\.(ip_forward|conf\.[^.]+\.forwarding)"),
    "ip6": re.compile(r"net\.ipv6\.conf\.(all\.forwarding|[^.]+\.force_forwarding)"),
}


@dataclass(frozen=True)
class Forwarding:
    # By family: its key, and then the sysctls that writing this key resets.
    settings: dict[str, dict[str, str]] = field(default_factory=dict)
    # What the owner's files set at boot.
    at_boot: dict[str, str] = field(default_factory=dict)
    our_file: str | None = None

    def on_now(self, family: str) -> list[str]:
        return _turned_on(self.settings.get(family, {}), family)

    def on_at_boot(self, family: str) -> list[str]:
        return _turned_on(self.at_boot, family)


@dataclass(frozen=True)
class SysctlSwap(LiveChange):
    """Each side is written in its order, because the first sysctl resets the others."""

    before: dict[str, str]
    after: dict[str, str]


def write(host: Host, settings: dict[str, str]) -> None:
    for name, value in settings.items():
        path = sysctl_parser.path_of(name)
        # An interface may have gone.
        if (host.read(path) or value).strip() != value:
            host.set_value(path, value)


def observe(host: Host) -> Forwarding:
    names = {
        "ip": [KEYS["ip"], *_of_interfaces(host, "ipv4", "forwarding"), REDIRECTS],
        "ip6": [KEYS["ip6"], *_of_interfaces(host, "ipv6", "forwarding", "force_forwarding")],
    }
    settings = {
        family: {name: text.strip() for name in its if (text := host.read(sysctl_parser.path_of(name)))}
        for family, its in names.items()
    }
    return Forwarding(settings, sysctl_files.configured(host, SYSCTL_FILE), host.read(SYSCTL_FILE))


def _of_interfaces(host: Host, version: str, *settings: str) -> list[str]:
    interfaces = [name for name in host.names_in(f"/proc/sys/net/{version}/conf") if name != "all"]
    return [sysctl_parser.dotted(f"net/{version}/conf/{name}/{setting}") for name in interfaces for setting in settings]


def _turned_on(settings: dict[str, str], family: str) -> list[str]:
    return [name for name, value in settings.items() if _DECIDING[family].fullmatch(name) and value != "0"]
