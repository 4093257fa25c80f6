"""The hosts that were watched, in groups of those that are alike. Pure."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._core.costs import Service
from ...module_utils._core.machine import Machine
from .._change.hardware import hardware_class
from .._codec import decode
from .changes import Change, Saving, saving_of, with_bases


@dataclass(frozen=True)
class OtherCost:
    kind: str
    evidence: str
    remedy: str


@dataclass(frozen=True)
class Watched:
    seconds: int
    busy_cpus: float
    packets_per_second: int
    is_idle: bool
    as_root: bool
    kernel_percent: float | None
    # Why perf took no samples, if that is so.
    unsampled: str | None
    services: list[Service]
    other_costs: list[OtherCost]


@dataclass(frozen=True)
class Forecast:
    """Of one host."""

    machine: Machine
    watched: Watched
    changes: list[Change]


class Group:
    def __init__(self, members: Mapping[str, Forecast]) -> None:
        self.members, self.hosts = members, list(members)
        first, every = members[self.hosts[0]], list(members.values())
        self.hardware = hardware_class(first.machine.cpu_model, first.machine.kernel)
        self.cpus = sum(one.machine.cpus for one in every)
        self.busy_cpus = sum(one.watched.busy_cpus for one in every)
        # A busy host counts for more, so that the group's percent of the group's CPU time is the hosts' sum.
        weights = [one.watched.busy_cpus / self.busy_cpus if self.busy_cpus else 0 for one in every]
        self.watched = first.watched
        self.kernel_percent = _mean([one.watched.kernel_percent or 0 for one in every], weights)
        self.changes = [_merged(same, weights) for same in zip(*(one.changes for one in every), strict=True)]

    def cores(self, saving: Saving) -> tuple[float, float]:
        return (saving.low or 0) * self.busy_cpus / 100, (saving.high or 0) * self.busy_cpus / 100


def forecasts_in(answers: Mapping[str, Mapping[str, Any]]) -> dict[str, Forecast]:
    return {
        host: _without_templates(decode(Forecast, answer)) for host, answer in answers.items() if "watched" in answer
    }


def groups(forecasts: Mapping[str, Forecast]) -> list[Group]:
    """The busiest first."""
    alike: dict[object, dict[str, Forecast]] = defaultdict(dict)
    for host, one in forecasts.items():
        watched, machine = one.watched, one.machine
        services = frozenset(service.project or service.name for service in watched.services)
        changes = tuple((its.title, its.is_possible, its.doubt, *its.needs, *its.accept) for its in one.changes)
        hardware = hardware_class(machine.cpu_model, machine.kernel)
        alike[hardware, watched.is_idle, watched.as_root, bool(watched.unsampled), services, changes][host] = one
    return sorted(map(Group, alike.values()), key=lambda group: -group.busy_cpus)


def ranked(changes: Sequence[Change]) -> list[tuple[Change, Saving]]:
    """The largest first, each with the changes that it needs. Those without an estimate come last."""
    rows = [(one, saving_of(with_bases(one, changes))) for one in changes]
    return sorted(rows, key=lambda row: (not row[1].is_estimate, -row[1].likely))


def _without_templates(forecast: Forecast) -> Forecast:
    """The options go into a variables file, where Ansible would run such a name on the controller."""
    odd = {one.switch for one in forecast.changes if re.search(r"\{[{%#]", json.dumps(one.options))}
    refusal = "Ansible would take one of its names for a template. Rename that."
    changes = [
        replace(one, refusal=refusal, needs=[]) if odd & {one.switch, *one.needs} else one for one in forecast.changes
    ]
    return replace(forecast, changes=changes)


def _merged(same: Sequence[Change], weights: Sequence[float]) -> Change:
    parts = {
        kind: [_mean([one.parts.get(kind, [0, 0])[end] for one in same], weights) for end in (0, 1)]
        for kind in dict.fromkeys(kind for one in same for kind in one.parts)
    }
    return replace(same[0], parts=parts, typical=_mean([one.typical for one in same], weights))


def _mean(values: Sequence[float], weights: Sequence[float]) -> float:
    return sum(value * weight for value, weight in zip(values, weights, strict=True))
