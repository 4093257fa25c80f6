"""Which back end the plain iptables commands reach, and so the old loader too."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass

from ...._core.errors import Refusal
from ...._core.host import Host
from ...._core.plan import Plan, Run
from ...._core.record import Record
from ...._system.netfilter.dump import COMMANDS

_KIND = "alternatives"
# Debian's, then Red Hat's, where ip6tables follows iptables. Both begin with the mode and list each choice.
_DATABASES = ("/var/lib/dpkg/alternatives", "/var/lib/alternatives")
# Without a merged /usr, these are two folders.
_FOLDERS = ("/usr/sbin", "/sbin")
_BACKENDS = {"xtables-legacy-multi": "legacy", "xtables-nft-multi": "nft"}


@dataclass(frozen=True)
class Alternative:
    automatic: bool
    value: str


@dataclass(frozen=True)
class Alternatives:
    # By command: legacy, nft or unknown.
    backends: dict[str, str]
    # By group.
    selections: dict[str, Alternative]
    nft_choices: dict[str, str]


def observe(host: Host) -> Alternatives:
    result = Alternatives({}, {}, {})
    for name in COMMANDS.values():
        programs = (os.path.basename(host.resolve(f"{folder}/{name}")) for folder in _FOLDERS)
        result.backends[name] = next((_BACKENDS[one] for one in programs if one in _BACKENDS), "unknown")
        lines = "".join(host.read(f"{folder}/{name}") or "" for folder in _DATABASES).splitlines()
        value = host.link_target(f"/etc/alternatives/{name}")
        if lines and value:
            result.selections[name] = Alternative(lines[0] == "auto", value)
            for choice in (line for line in lines if line.endswith(f"/{name}-nft")):
                result.nft_choices[name] = choice
    return result


def choose_nft(plan: Plan, now: Alternatives) -> None:
    for name, backend in now.backends.items():
        if backend == "nft" or (name not in now.selections and "iptables" in now.nft_choices):
            continue
        if name not in now.nft_choices:
            raise Refusal(
                f"{name} cannot be pointed at the nft back end: the alternatives offer no {name}-nft. "
                "Install the package that has it (iptables 1.8 or later, or iptables-nft)."
            )
        plan.found.setdefault(_KIND, {})[name] = asdict(now.selections[name])
        plan.operations.append(_select(name, Alternative(False, now.nft_choices[name])))


def were_moved(now: Alternatives, record: Record, family: str) -> bool:
    """Whether we pointed this family's command at the nft back end."""
    name = COMMANDS[family]
    return (name if name in now.selections else "iptables") in record.things(_KIND)


def take_back(plan: Plan, now: Alternatives, record: Record) -> None:
    for name, stored in record.things(_KIND).items():
        found, current = Alternative(**stored), now.selections.get(name)
        if current and current != found and not (found.automatic and current.automatic):
            plan.operations.append(_select(name, found))


def _select(name: str, selection: Alternative) -> Run:
    if selection.automatic:
        return Run(f"let the alternatives choose {name} again", ("update-alternatives", "--auto", name))
    return Run(f"point {name} at {selection.value}", ("update-alternatives", "--set", name, selection.value))
