"""How a tuning differs from the one before it."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..._tune.comparable import differing, hardware_of
from ..._tune.log.standing import Standing
from ..cells import with_interval
from ..groups import Group, groups
from .ledger import Entry, entries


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
    load = next(iter(group.loads.values()))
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
