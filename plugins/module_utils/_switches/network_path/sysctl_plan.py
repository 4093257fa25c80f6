"""What the user's own sysctls want, and which of them we leave out or refuse. Pure."""

from __future__ import annotations

import re
from difflib import get_close_matches
from typing import Mapping

from ..._core.errors import listed
from ..._system.network import sysctl_parser
from .observe import Observed
from .options import MAX_SYSCTLS, Sysctl
from .settings import Setting
from .wish import Scope, Wish

# Each pattern is for NAME=VALUE.
_NEEDLESS = {
    "it is an order, and no setting": r"(.*\.flush|vm\.(drop_caches|compact_memory|stat_refresh))=.*",
    "it is the outdated form of the one that ends in _bytes or _ms, whose value it would lose": r"net\.ipv[46]\.neigh"
    r"\..*\.(unres_qlen|base_reachable_time|retrans_time)=.*",
}
_NO_WAY_BACK = {
    "the kernel does not let it go back": r"kernel\.((modules_disabled|kexec_load_\w+)="
    r"|unprivileged_bpf_disabled=(?![02]$)|yama\.ptrace_scope=(?![012]$)).*|fs\.binfmt_misc\..*",
    "writing it also changes other settings": r"(net\.ipv4\.(ip_forward|conf\.all\.forwarding)"
    r"|net\.ipv6\.conf\.all\.(addr_gen_mode|disable_policy|ignore_routes_with_linkdown)"
    r"|vm\.(dirty_(background_)?bytes|overcommit_kbytes))=.*",
    "it can add or remove addresses and routes": r"net\.ipv6\.conf\..*"
    r"\.(disable_ipv6|forwarding|accept_ra\w*|autoconf)=.*",
}
# To turn these off takes nothing from a host that has nothing from a router's advertisement.
_ADVERTISEMENTS = re.compile(r"net\.ipv6\.conf\..*\.(accept_ra\w*|autoconf)=0")
# Each reads 0 while its twin in bytes is in use.
_RATIOS = ("vm.dirty_ratio", "vm.dirty_background_ratio", "vm.overcommit_ratio")


def owners_of(sysctls: Mapping[str, Sysctl], observed: Observed) -> dict[str, str]:
    """By sysctl, the key that sets it.

    As in sysctl.d, a pattern yields to a later one, and passes over what has a line of its own, here or on the host.
    """
    matched = {name: key for key in sysctls for name in observed.matches.get(key, [])}
    owners = {name: key for name, key in matched.items() if name not in observed.configured}
    return {**owners, **{key: key for key in sysctls if not sysctl_parser.is_pattern(key)}}


def wishes(scope: Scope) -> tuple[list[Wish], list[str]]:
    """With all that stands in their way."""
    sysctls, found = scope.options.sysctls, []
    obstacles: dict[str, list[str]] = {}
    owners = owners_of(sysctls, scope.observed)
    for key, sysctl in sysctls.items():
        if sysctl.value is None:
            continue
        wish = Wish(key, gives_up=f"Only you can say what {key}={sysctl.value} gives up.", sysctl=sysctl)
        found.append(wish)
        matches = scope.observed.matches.get(key, [key])
        for name in (name for name in matches if owners.get(name) == key):
            if obstacle := _want(scope, wish, Setting("sysctl", name), sysctl):
                obstacles.setdefault(obstacle, []).append(name)
        if not matches:
            wish.left_out[key] = "no sysctl here matches it"
    patterns = {wish.name: wish for wish in found if sysctl_parser.is_pattern(wish.name)}
    for wish in reversed(list(patterns.values())):
        _spare(scope, wish, owners, [key for key in patterns if patterns[key].at_boot])
    told = [
        f"{listed(names, most=MAX_SYSCTLS)} cannot be set, because {reason}. Take it out, or put a - before its name "
        "to go on without it."
        for reason, names in obstacles.items()
    ]
    return found, [*scope.options.faults, *told]


def _spare(scope: Scope, wish: Wish, owners: Mapping[str, str], later: list[str]) -> None:
    """A pattern stays one at boot, so that interfaces may come and go, unless it would then reach too far."""
    key, matches = wish.name, scope.observed.matches[wish.name]
    named, theirs = (
        {one for one in names if not sysctl_parser.is_pattern(one) and sysctl_parser.covers(key, one)}
        for names in (scope.options.sysctls, scope.observed.configured)
    )
    wish.spared = sorted({*named, *(owners[name] for name in matches if name in owners)} - {key})
    if wish.values and not wish.left_out and {*wish.spared} <= {*named, *later}:
        value = str(scope.options.sysctls[key].value)
        wish.at_boot = {Setting("sysctl", key): {"value": value, "except": " ".join(sorted(named | theirs))}}
    for name in (name for name in matches if name not in owners):
        wish.left_out[name] = f"a sysctl file of the host sets it by name, so {key} passes over it. Name it to set it"


def _want(scope: Scope, wish: Wish, setting: Setting, sysctl: Sysctl) -> str:
    """Why the run cannot go on, if that is so."""
    name, reading = setting.target, scope.observed.readings[setting]
    present = reading.value.get("value", "")
    value = {"value": sysctl_parser.as_printed(name, str(sysctl.value), present)}
    line, obstacle = f"{name}={value['value']}", reading.obstacle
    needless, final = ([why for why in one if re.fullmatch(one[why], line)] for one in (_NEEDLESS, _NO_WAY_BACK))
    if not sysctl.value and re.fullmatch(r"[-\d ]+", present) and not name.endswith("_ports"):
        obstacle = "it takes a number, and its value is empty"
    if name in _RATIOS and present == "0":
        final = ["it would clear this host's limit in bytes"]
    if final and (scope.observed.is_advertised or not _ADVERTISEMENTS.fullmatch(line)):
        obstacle = f"it could not be undone: {final[0]}"
    if reading.value == value and setting in scope.ours and not reading.obstacle:
        wish.values[setting] = value
    elif needless:
        wish.left_out[name] = needless[0]
    elif reading.is_missing:
        slips = get_close_matches(name.rpartition(".")[2], scope.observed.neighbours.get(name, []), 1, 0.9)
        if slips and not sysctl.is_optional:
            return f"it looks like a slip for {slips[0]}"
        wish.left_out[name] = "this kernel does not have it, or not without a module or interface that is missing"
    elif obstacle and reading.value == value:
        wish.left_out[name], wish.holds = f"it has that value now. We do not set it at boot, as {obstacle}", True
    elif obstacle and not sysctl.is_optional:
        return obstacle
    elif sysctl.is_optional and (reason := obstacle or scope.obstacle(setting, value)):
        wish.left_out[name] = reason
    else:
        wish.values[setting] = value
    return ""
