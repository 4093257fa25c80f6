"""Checks the module's options, before anything is written. Pure."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core.errors import Refusal
from ..._core.option import NAMES, Option
from ..._core.plan import Request
from ..._system.network import sysctl_parser

NAME = "network_path"
FEATURES = ("locality", "coalescing", "busy_poll", "no_qdisc", "no_gro", "reno", "no_packet_sockets")
SYSCTL_OF = {"busy_poll": "net.core.busy_poll", "reno": "net.ipv4.tcp_congestion_control"}
OPTIONS = {
    # The others cost bulk transfers and bursts, which a load of small requests does not have.
    "features": Option("list", ["locality", "coalescing", "busy_poll", "no_packet_sockets"], "str"),
    "interfaces": NAMES,
    "sysctls": Option("dict", {}),
    "busy_poll_usecs": Option("int", 50, least=1, most=10_000),
    "coalescing_usecs": Option("int", 0, most=10_000),
}
MAX_SYSCTLS = 1000
MAX_INTERFACES = 64
_INTERFACE = re.compile(r"\w[\w.@+-]{0,14}", re.ASCII)
_WORD = r"[\w@+*?\[\]!-]+"
_SYSCTL = re.compile(rf"\w+(\.{_WORD}(/{_WORD})*)+", re.ASCII)


class Sysctl(NamedTuple):
    # None for a name that only keeps patterns off itself.
    value: str | None
    # Whether a - before its name lets the run go on without it.
    is_optional: bool = False


@dataclass(frozen=True)
class Options:
    features: list[str]
    interfaces: list[str]
    sysctls: dict[str, Sysctl]
    busy_poll_usecs: int
    # 0 for adaptive.
    coalescing_usecs: int
    # Of the sysctls. The plan names them together with what the host has against the others.
    faults: list[str] = field(default_factory=list)


def options_of(request: Request | None) -> Options:
    if request is None or request.state != "tuned":
        return Options([], [], {}, 0, 0)
    given = Request("", {name: request.options.get(name, option.default) for name, option in OPTIONS.items()})
    features, (sysctls, faults) = _features(given.names("features")), _sysctls(given.options["sysctls"] or {})
    interfaces = _interfaces(given.names("interfaces"))
    usecs = {name: given.options[name] for name in ("busy_poll_usecs", "coalescing_usecs")}
    for name, value in usecs.items():
        OPTIONS[name].require_within(name, value)
    return Options(features, interfaces, sysctls, **usecs, faults=faults)


def _features(typed: list[str]) -> list[str]:
    names = [name.lower().replace("-", "_") for name in typed]
    for name in names:
        if name not in FEATURES:
            raise Refusal(f"'{name}' is not a feature of network_path. These are: {', '.join(FEATURES)}.")
    return [name for name in FEATURES if name in names]


def _interfaces(names: list[str]) -> list[str]:
    if len(names) > MAX_INTERFACES:
        raise Refusal(f"interfaces takes at most {MAX_INTERFACES} names. Name only those that carry the API's traffic.")
    for name in names:
        if not _INTERFACE.fullmatch(name) or name == "lo":
            raise Refusal(f"'{name}' is not a network device that can be tuned. 'ip link' lists the names.")
    return names


def _sysctls(typed: dict[str, object]) -> tuple[dict[str, Sysctl], list[str]]:
    if len(typed) > MAX_SYSCTLS:
        raise Refusal(f"sysctls has {len(typed)} settings, and the limit is {MAX_SYSCTLS}. Try fewer at a time.")
    sysctls: dict[str, Sysctl] = {}
    faults = []
    for key, given in typed.items():
        name, is_optional = sysctl_parser.dotted(str(key).strip().lstrip("-")), str(key).strip().startswith("-")
        if not _SYSCTL.fullmatch(name):
            faults.append(f"'{key}' in sysctls is not the name of one. Write them as {{net.core.somaxconn: 8192}}.")
        elif is_optional and given is None:
            sysctls.setdefault(name, Sysctl(None, True))
        elif name in sysctls and sysctls[name].value is not None:
            faults.append(f"{name} is in sysctls twice. Name it once.")
        elif (value := _value(given)) is None:
            faults.append(f"The value of {name} in sysctls must be a whole number, a text, or a list of those.")
        else:
            sysctls[name] = Sysctl(value, is_optional)
    return sysctls, faults


def _value(typed: object) -> str | None:
    """YAML reads a bare off or on as a boolean, and the kernel takes those as 0 and 1."""
    items = typed if isinstance(typed, list) else [typed]
    text = " ".join(word for item in items for word in str(int(item) if isinstance(item, bool) else item).split())
    return text if text.isprintable() and all(isinstance(item, (str, int)) for item in items) else None
