"""A forecast as the terminal, the page and the variables file show it: its rows, its steps and its sentences."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._core.errors import listed
from .._forecast.changes import Change, Saving, on_top, saving_of, with_bases
from .._forecast.fleet import Group, OtherCost, ranked
from . import controls

# Of the CPU time, in the kernel.
_LITTLE = 30


@dataclass(frozen=True)
class Row:
    change: Change
    saving: Saving
    protection: str
    is_worthwhile: bool

    @property
    def title(self) -> str:
        return self.change.title + "".join(f", with {name}" for name in self.change.needs)

    @property
    def at_stake(self) -> str:
        if self.change.is_unread or self.change.refusal:
            return "-" if self.change.is_unread else "(not possible here)"
        return self.protection or "None"


class Outlook:
    def __init__(self, group: Group, least_percent: float) -> None:
        self.group, self._least = group, least_percent
        self.rows = [
            Row(change, saving, _protection(with_bases(change, group.changes)), saving.likely >= least_percent)
            for change, saving in ranked(group.changes)
        ]
        # Each is one change, or several that can only be made together.
        self.steps: list[list[Change]] = []
        # Those that would pay alone, and add too little to the steps.
        self.alternatives: list[Row] = []
        for row in sorted(self.rows, key=lambda row: (bool(row.protection), bool(row.change.needs))):
            if row.change.is_possible and row.is_worthwhile:
                self._consider(row)

    @property
    def chosen(self) -> list[Change]:
        """What is in force if every step is kept."""
        return list({change.switch: change for step in self.steps for change in step}.values())

    @property
    def total(self) -> Saving | None:
        """Of the steps that have an estimate."""
        estimated = [change for change in self.chosen if not change.doubt]
        return saving_of(estimated) if estimated else None

    @property
    def unread(self) -> list[str]:
        return [row.change.switch for row in self.rows if row.change.is_unread]

    def seen(self) -> list[str]:
        group, watched = self.group, self.group.watched
        busy = f"In {watched.seconds} s, {group.busy_cpus:,.2f} of {group.cpus:,} CPUs were busy"
        busy += f" on these {len(group.hosts):,} hosts" if group.hosts[1:] else ""
        if watched.is_idle:
            return [f"{busy}, with {watched.packets_per_second:,} packets a second."]
        return [f"{busy}, {group.kernel_percent:.0f}% of that in the kernel.", self._services()]

    def answer(self) -> str:
        watched, kernel = self.group.watched, self.group.kernel_percent
        if watched.is_idle:
            return "That is too little traffic for a forecast."
        if self.steps:
            total, count = self.total, len(self.steps)
            worth = "One step is worth measuring." if count == 1 else f"{count} steps are worth measuring."
            if total is None:
                return f"{worth} Only tune can say what that saves."
            doubtful = [change.switch for change in self.chosen if change.doubt]
            subject = f"Apart from {' and '.join(doubtful)}, that" if doubtful else "That"
            return f"{worth} {subject} would save {total} of the CPU time, or {cores(*self.group.cores(total))}."
        if refused := [row.change.switch for row in self.rows if row.is_worthwhile and row.saving.is_estimate]:
            return f"{listed(list(dict.fromkeys(refused)))} would pay, once what stands in its way is gone."
        if not watched.as_root:
            return f"Without root, little can be known. No change can save much more than the kernel's {kernel:.0f}%."
        if self.unread:
            return f"{listed(self.unread)} could not be read, and may cost time. Nothing else is worth measuring."
        if kernel < _LITTLE and not self.other_costs():
            return "Your time goes to your own code. Keep your protections."
        return f"No change that this host can take is likely to save {self._least:g}%. Keep your protections."

    def notes(self) -> Iterator[str]:
        for row in self.rows:
            change = row.change
            if change.refusal and row.is_worthwhile:
                yield f"{change.title} would be refused. {change.refusal}"
            elif change.doubt and not change.refusal and (self.group.watched.as_root or not change.is_unread):
                yield f"{change.switch}: {change.doubt}"
            for loss in change.exposes if row.is_worthwhile else []:
                yield f"With {change.title}: {loss}"
        if (why := self.group.watched.unsampled) and self.rows and self.group.watched.as_root:
            yield f"These ranges come from counts of packets, and perf would narrow them. {why}"

    def other_costs(self) -> list[str]:
        """Each kind once, with the evidence of the first host that has it."""
        hosts = defaultdict(list)
        first: dict[str, OtherCost] = {}
        for host, forecast in self.group.members.items():
            for cost in forecast.watched.other_costs:
                hosts[cost.kind].append(host)
                first.setdefault(cost.kind, cost)
        lines = []
        for kind, (host, *others) in hosts.items():
            place = f"On {host}: " if self.group.hosts[1:] else ""
            more = f" It is similar on {listed(others, most=3)}." if others else ""
            lines.append(f"{place}{first[kind].evidence}{more} {first[kind].remedy}")
        return lines

    def _consider(self, row: Row) -> None:
        step = [one for one in with_bases(row.change, self.group.changes) if one not in self.chosen]
        if step and on_top(self.chosen, step).likely >= self._least:
            self.steps.append(step)
        elif step:
            self.alternatives.append(row)

    def _services(self) -> str:
        watched = self.group.watched
        percents: dict[str, float] = defaultdict(float)
        for one in watched.services:
            container = f"the container {one.name}" if one.kind == "container" else one.name
            percents[f"the Compose project {one.project}" if one.project else container] += one.percent
        if named := [f"{name} ({min(percent, 100):.0f}%)" for name, percent in percents.items()]:
            return f"The work is done by {listed(named, most=4)}."
        return "No program that listens did much of the work." if watched.as_root else "Finding the service needs root."


def cores(low: float, high: float) -> str:
    digits = 0 if high >= 20 else 1 if high >= 1 else 2
    return f"{low:,.{digits}f} to {high:,.{digits}f} cores"


def fleet_sum(outlooks: Sequence[Outlook]) -> str:
    """Empty for a single group, whose own answer says the same."""
    saved = [one.group.cores(total) for one in outlooks if (total := one.total)]
    if not (saved and outlooks[1:]):
        return ""
    busy, hosts = sum(one.group.busy_cpus for one in outlooks), sum(len(one.group.hosts) for one in outlooks)
    low, high = map(sum, zip(*saved, strict=True))
    return f"All {hosts:,} hosts together could save {cores(low, high)}, of {busy:,.1f} that were busy."


def _protection(changes: Sequence[Change]) -> str:
    remarks = (
        remark for one in changes for remark in controls.protections(one.switch, one.state, one.options, one.gives_up)
    )
    return controls.joined(list(remarks))
