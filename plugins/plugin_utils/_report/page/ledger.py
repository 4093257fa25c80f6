"""Gain against security, now and in the tuning before: an entry for each priced part, and each step that has none."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from ..._change.policy import Interruptions
from ..._input.declared import Objective
from ..._tune.comparable import differing, hardware_of
from ..._tune.log.model import Gain, Price, Step
from ..._tune.log.standing import Standing
from .. import controls
from ..groups import STAYS_ON, Group, Row, groups, with_interval

_CVE = re.compile(r"CVE-\d{4}-\d+")


class Entry:
    def __init__(self, row: Row, step_number: int, step: Step, price: Price | None = None) -> None:
        """With a price, the step has only that part. `step_number` is the row's place, from 1."""
        self.name, self.step_number, self.is_part = price.part if price else row.name, step_number, bool(price)
        self.states, self.gives_up, self.review = step.states, step.gives_up, controls.review(step)
        judged = price or row.verdict
        self.gain, self.verdict = judged.gain_percent, judged.verdict
        self.protection = controls.joined(self.review.protections)
        is_kept = row.kept and (not price or price.chosen) and not row.replaced_by
        self.fate = "replaced" if row.replaced_by else row.fate(is_kept, bool(self.protection))
        self.is_taken = is_kept or row.is_in_hand
        # A sysctl of the user's may well be a protection.
        self.is_own = row.is_own or any(options.get("sysctls") for options in step.options.values())

    @property
    def cves(self) -> list[str]:
        return list(dict.fromkeys(_CVE.findall(" ".join(self.gives_up))))


def entries(group: Group) -> list[Entry]:
    """The largest gain first."""
    found = []
    for number, row in enumerate(group.rows, 1):
        found += [Entry(row, number, part, price) for price, part in row.parts()]
        if row.step and row.changes and not row.priced:
            # The row has those of all its canaries.
            found.append(Entry(row, number, replace(row.step, changes=row.changes, gives_up=row.gives_up)))
    taken = [entry for entry in found if entry.is_taken]
    if group.announced and len(taken) == 1:
        taken[0].gain = group.announced.verdict.gain_percent
    weakened = {switch for entry in taken if entry.protection for switch in entry.states}
    for entry in found:
        # A rejected candidate keeps nothing on that another step has switched off.
        if entry.fate == STAYS_ON and not entry.is_part and weakened & entry.states.keys():
            entry.fate, entry.gives_up = "not kept", []
    return sorted(found, key=lambda one: -one.gain.estimate if one.gain else math.inf)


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


def comparison(now: Standing, group: Group, earlier: Standing) -> dict[str, Any]:
    """With the earlier canaries that are most like these."""
    before = max(
        groups(earlier),
        key=lambda one: (
            hardware_of(one.machine) == hardware_of(group.machine),
            len({*one.canaries} & {*group.canaries}),
        ),
    )
    then, present = ({entry.name: entry for entry in entries(one)} for one in (before, group))
    set_ups = [_set_up(*pair) for pair in ((earlier, before), (now, group))]
    return {
        "started": earlier.started,
        "set_up": [
            f"{name}: {set_ups[0].get(name, 'unset')}, now {set_ups[1].get(name, 'unset')}"
            for name in differing(*set_ups)
        ],
        "rows": [
            {
                "cells": [name, *_cells(then.get(name)), *_cells(present.get(name))],
                "has_changed": _taken(then.get(name)) != _taken(present.get(name)),
            }
            for name in {**present, **then}
        ],
    }


def _set_up(standing: Standing, group: Group) -> dict[str, object]:
    load = standing.canaries[group.canaries[0]].plan.load
    return {
        "Canaries": ", ".join(group.canaries),
        "CPU": f"{group.machine.cpu_model} ({group.machine.cpus})",
        "Kernel": group.machine.kernel,
        **{f"The load's {name}": value for name, value in load.items()},
        **{f"The setting {name}": value for name, value in asdict(standing.settings).items()},
    }


def _cells(entry: Entry | None) -> list[str]:
    if entry is None:
        return ["not tried", ""]
    gain = with_interval(entry.gain) if entry.gain else entry.verdict
    taken = [*entry.states.values(), *([f"CVEs: {len(entry.cves)}"] if entry.cves else [])] if entry.is_taken else []
    return [gain, f"{entry.fate} ({', '.join(taken)})" if taken else entry.fate]


def _taken(entry: Entry | None) -> object:
    return (entry.states, entry.protection, set(entry.cves)) if entry and entry.is_taken else None
