"""Gathers the facts of the chosen subjects. One that cannot be read never keeps the others from being."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Sequence

from .._core import machine
from .._core.errors import Refusal
from .._core.host import Host
from .._core.plan import Request
from .._core.record import Record
from .._core.status import condition_of
from .._system.boot import state as boot
from .register import SWITCHES

SUBJECTS = (*SWITCHES, "boot", "host")


def gather(host: Host, subset: Sequence[str], named: dict[str, Any]) -> dict[str, Any]:
    return {f"hotpath_{subject}": _fact(host, subject, named) for subject in choose(subset)}


def choose(subset: Sequence[str]) -> list[str]:
    names = [name.strip().lower() for name in subset]
    for name in names:
        if name != "all" and name.lstrip("!") not in SUBJECTS:
            raise Refusal(f"'{name}' is not in gather_subset's choices: all, {', '.join(SUBJECTS)}, or ! before one.")
    wanted = [name for name in names if not name.startswith("!")] or ["all"]
    return [one for one in SUBJECTS if (one in wanted or "all" in wanted) and f"!{one}" not in names]


def _fact(host: Host, subject: str, named: dict[str, Any]) -> dict[str, Any]:
    if subject == "host":
        return {**asdict(machine.observe(host)), "boot_id": host.now().boot_id}
    if subject == "boot":
        return boot.describe(boot.observe(host, Record()))
    return condition_of(SWITCHES[subject], host, Request("observed", named)).fact
