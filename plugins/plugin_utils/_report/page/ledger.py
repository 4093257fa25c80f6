"""Gain against security: one entry for each priced part, and for each step that has none."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..._change.policy import Interruptions
from ..._input.declared import Objective
from ..._tune.log.model import Gain, Step
from .. import controls
from ..groups import STAYS_ON, Group, Row, review_of

_CVE = re.compile(r"CVE-\d{4}-\d+")


@dataclass(frozen=True)
class Entry:
    name: str
    # The place of its step among the rows, from 1.
    step_number: int
    states: dict[str, str]
    gain: Gain | None
    verdict: str
    # Also where an interruption may have left it switched.
    is_taken: bool
    fate: str
    is_own: bool
    gives_up: list[str]
    review: controls.Review

    @property
    def protection(self) -> str:
        first, *others = [one.text for one in self.review.protections] or [""]
        return ", ".join([first, *map(str.lower, others)])

    @property
    def cves(self) -> list[str]:
        return list(dict.fromkeys(_CVE.findall(" ".join(self.gives_up))))


def entries(group: Group) -> list[Entry]:
    """The largest gain first."""
    found = [entry for number, row in enumerate(group.rows, 1) if row.step for entry in _entries(number, row, row.step)]
    if group.announced and len(kept := [entry for entry in found if entry.is_taken]) == 1:
        found = [replace(one, gain=group.announced.verdict.gain_percent) if one in kept else one for one in found]
    weakened = {switch for entry in found if entry.is_taken and entry.protection for switch in entry.states}
    # A rejected candidate keeps nothing on that another step has switched off.
    found = [
        replace(entry, fate="not kept", gives_up=[])
        if entry.fate == STAYS_ON and not group.rows[entry.step_number - 1].priced and weakened & entry.states.keys()
        else entry
        for entry in found
    ]
    return sorted(found, key=lambda one: -one.gain.estimate if one.gain else math.inf)


def _entries(number: int, row: Row, step: Step) -> Iterator[Entry]:
    def entry(name: str, piece: Step, gain: Gain | None, verdict: str, is_chosen: bool) -> Entry:
        review = review_of(piece)
        is_kept = row.kept and is_chosen and not row.replaced_by
        fate = "replaced" if row.replaced_by else row.fate(is_kept, bool(review.protections))
        # A sysctl of the user's may well be a protection.
        is_own = row.is_own or any(options.get("sysctls") for options in piece.options.values())
        is_taken = is_kept or row.is_in_hand
        return Entry(name, number, piece.states, gain, verdict, is_taken, fate, is_own, piece.gives_up, review)

    for price in row.priced.prices if row.priced else []:
        yield entry(price.part, row.part_at(price), price.gain_percent, price.verdict, price.chosen)
    if row.changes and not row.priced:
        # The row has those of all its canaries.
        whole = replace(step, changes=row.changes, gives_up=row.gives_up)
        yield entry(row.name, whole, row.verdict.gain_percent, row.verdict.verdict, True)


def servers_saved(gain: Gain, objective: Objective, servers: int) -> list[int] | None:
    """The estimate, and the ends of its interval. Each is rounded down, since half a server cannot be switched off."""
    if objective == "latency":
        return None
    ends = (gain.estimate, gain.low, gain.high)
    shares = (percent / 100 if objective == "cpu" else 1 - 100 / (100 + percent) for percent in ends)
    return [max(math.floor(servers * share + 1e-9), 0) for share in shares]


def undo_command(hosts: Sequence[str], steps: Sequence[Step]) -> str:
    needs = Interruptions.of_all(step.repeat for step in steps)
    variables = [f"hotpath_hosts={','.join(hosts)}"]
    variables += ["hotpath_allow_reboot=true"] if needs.reboot else []
    variables += ["hotpath_allow_restart=true"] if needs.restart or needs.recreate else []
    return shlex.join(
        ["ansible-playbook", "hotpath.linux.restore", *(word for one in variables for word in ("-e", one))]
    )
