"""The lists of `-m recent`, which the kernel deletes with the last rule that names them.

They cannot be put back: an address that is added again counts as seen just now, which would renew a ban or a knock.
"""

from __future__ import annotations

from typing import Collection, Iterator, Mapping

from ...._core.errors import listed
from ...._core.host import Host
from ...._core.plan import Plan, Request
from ...._system.netfilter import rule_parser
from ...._system.netfilter.rulesets import Rulesets, entries

_FOLDER = "/proc/net/xt_recent"
# A list that is asked about no longer than this only throttles, and traffic soon fills it again.
_THROTTLE_SECONDS = 300


def observe(host: Host) -> dict[str, int]:
    """By name, how many addresses each holds."""
    return {name: (host.read(f"{_FOLDER}/{name}") or "").count("\n") for name in host.names_in(_FOLDER)}


def give_up(plan: Plan, sizes: Mapping[str, int], going: Rulesets, request: Request) -> None:
    """For a plan that removes these rules."""
    checks = [(name, lasts) for name, lasts in _checks(going) if sizes.get(name)] if sizes else []
    if lasting := {name for name, lasts in checks if lasts}:
        request.require_accepted(
            "lost_bans",
            f"The addresses in these lists of -m recent would be lost, and no rollback brings them back: "
            f"{_named(lasting, sizes)}. Copy the files if you want to add the addresses again later.",
        )
    if checks:
        plan.gives_up.append(f"These lists of -m recent are emptied: {_named(dict(checks), sizes)}.")


def _named(names: Collection[str], sizes: Mapping[str, int]) -> str:
    return listed([f"{_FOLDER}/{name} ({sizes[name]})" for name in sorted(names)])


def _checks(rules: Rulesets) -> Iterator[tuple[str, bool]]:
    """Each list that a rule asks about, with whether an address counts for long."""
    for use in (use for *dummy, text in entries(rules) for use in rule_parser.parse(text).uses_of("recent")):
        if {"--rcheck", "--update", "--remove"} & set(use):
            yield use.get("--name", "DEFAULT"), not 0 < int(use.get("--seconds", 0)) <= _THROTTLE_SECONDS
