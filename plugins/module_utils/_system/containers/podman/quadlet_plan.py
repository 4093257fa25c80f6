"""Drop-ins for Quadlet's .container files. Such a unit makes its container anew at each start."""

from __future__ import annotations

import os
import re
from typing import Mapping

from ...._core import drop_in
from ...._core.errors import Refusal
from ...._core.plan import Plan
from ...._core.record import Record
from ...systemd.units import RELOAD
from ..model import UNCONFINED, Managed, profile_in
from ..recipe import Recipe

FOLDER, PREFIX = "/etc/containers/systemd", "zz-hotpath-"
_BY_HAND = re.compile(
    r"(?m)^\s*PodmanArgs\s*=(?:.*\\\r?\n)*.*?(?<![\w-])(--net(?:work)?|--network-alias|--ip6?|--publish|-[pP])\b"
)


def path_of(unit: Managed, subject: str) -> str:
    return f"{FOLDER}/{os.path.basename(unit.source)}.d/{PREFIX}{subject.replace('_', '-')}.conf"


def put(plan: Plan, record: Record, files: Mapping[str, str], path: str, text: str | None) -> None:
    before = len(plan.operations)
    if text is None:
        drop_in.take_back(plan, record, path, files.get(path))
    else:
        drop_in.put(plan, record, path, files.get(path), text)
    # systemd does not notice that a generator's input has changed, so after a killed run it is told again.
    if plan.operations[before:] or (path in record.files and record.applied_at is None):
        plan.operations[:] = [*(one for one in plan.operations if one != RELOAD), RELOAD]


def text_for(unit: Managed, recipe: Recipe, version: tuple[int, ...], source: str) -> str:
    """A key that Quadlet does not know would make the whole unit vanish."""
    subject = f"The container {recipe.name} comes from {unit.source}"
    if version < (5,):
        raise Refusal(f"{subject}, and Quadlet reads drop-ins only from Podman 5.0 on. Upgrade it, or leave it out.")
    if "@" in os.path.basename(unit.source):
        raise Refusal(f"{subject}, a template, where a drop-in would change every instance. Leave it out.")
    if not recipe.host_network:
        if profile_in(recipe.security_opts) != UNCONFINED:
            raise Refusal(f"{subject}. To give it a filter, remove its unconfined profile there, and restart it.")
        return f"{drop_in.HEADER}[Container]\nSeccompProfile={UNCONFINED}\n"
    if by_hand := _BY_HAND.search(source):
        raise Refusal(
            f"{subject}, where PodmanArgs has {by_hand[1]}, and no drop-in can take that back. Write it with Network= "
            "and PublishPort= instead."
        )
    cleared = ["Network", "PublishPort", "IP", "IP6", *(["NetworkAlias"] if version >= (5, 2) else [])]
    lines = [
        *(f"{key}=" for key in cleared),
        "Network=host",
        *(f"PodmanArgs=--add-host={one}" for one in recipe.extra_hosts),
    ]
    return drop_in.HEADER + "[Container]\n" + "".join(f"{line}\n" for line in lines)
