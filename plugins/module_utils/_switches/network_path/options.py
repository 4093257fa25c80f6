"""Checks the module's options, before anything is written. Pure."""

from __future__ import annotations

import re
from dataclasses import dataclass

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
MAX_SYSCTLS = 60
MAX_INTERFACES = 64
_INTERFACE = re.compile(r"\w[\w.@+-]{0,14}", re.ASCII)
_SYSCTL = re.compile(r"\w+(\.[\w@+-]+(/[\w@+-]+)*)+", re.ASCII)
_NO_WAY_BACK = {
    "the kernel does not let it go back": r"kernel\.(modules_disabled|kexec_load_\w+|unprivileged_bpf_disabled"
    r"|yama\.ptrace_scope)",
    "it is an order, and no setting": r".*\.flush|vm\.(drop_caches|compact_memory|stat_refresh)",
    "writing it also changes other settings": r"net\.ipv4\.ip_forward|net\.ipv4\.conf\.all\.forwarding"
    r"|vm\.(dirty_(background_)?bytes|overcommit_kbytes)",
    "it can remove addresses and routes": r"net\.ipv6\.conf\..*\.(disable_ipv6|forwarding|accept_ra\w*|autoconf)",
}


@dataclass(frozen=True)
class Options:
    features: list[str]
    interfaces: list[str]
    sysctls: dict[str, str]
    busy_poll_usecs: int
    # 0 for adaptive.
    coalescing_usecs: int


def options_of(request: Request | None) -> Options:
    if request is None or request.state != "tuned":
        return Options([], [], {}, 0, 0)
    given = Request("", {name: request.options.get(name, option.default) for name, option in OPTIONS.items()})
    features, sysctls = _features(given.names("features")), _sysctls(given.options["sysctls"] or {})
    for feature, name in SYSCTL_OF.items():
        if feature in features and name in sysctls:
            raise Refusal(
                f"The feature {feature} sets {name}, and so does sysctls. List the features without {feature}."
            )
    interfaces = _interfaces(given.names("interfaces"))
    usecs = {name: given.options[name] for name in ("busy_poll_usecs", "coalescing_usecs")}
    for name, value in usecs.items():
        OPTIONS[name].require_within(name, value)
    return Options(features, interfaces, sysctls, **usecs)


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


def _sysctls(typed: dict[str, object]) -> dict[str, str]:
    if len(typed) > MAX_SYSCTLS:
        raise Refusal(f"sysctls has {len(typed)} settings, and the limit is {MAX_SYSCTLS}. Try fewer at a time.")
    sysctls = {}
    for key, value in typed.items():
        name = sysctl_parser.dotted(str(key).strip())
        if not _SYSCTL.fullmatch(name):
            raise Refusal(f"'{key}' in sysctls is not the name of one. Write them as {{net.core.somaxconn: 8192}}.")
        if name in sysctls:
            raise Refusal(f"{name} is in sysctls twice. Name it once.")
        for reason, pattern in _NO_WAY_BACK.items():
            if re.fullmatch(pattern, name):
                raise Refusal(f"{name} could not be undone, because {reason}. Take it out of sysctls.")
        sysctls[name] = _value(name, value)
    return sysctls


def _value(name: str, typed: object) -> str:
    """YAML reads a bare off or on as a boolean, and the kernel takes those as 0 and 1."""
    items = typed if isinstance(typed, list) else [typed]
    if all(isinstance(item, (str, int)) for item in items):
        words = [word for item in items for word in str(int(item) if isinstance(item, bool) else item).split()]
        if words and "".join(words).isprintable():
            return " ".join(words)
    raise Refusal(f"The value of {name} in sysctls must be a whole number, a text, or a list of those.")
