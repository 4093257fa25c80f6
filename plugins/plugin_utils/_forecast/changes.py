"""A change that inspect has forecast, and what several of them would save together. Pure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...module_utils._core.costs import PROGRAMS
from ...module_utils._core.errors import listed
from ...module_utils._core.plan import Pending

# Some work is always left.
_MOST = 98


class Saving(NamedTuple):
    """In percent of the CPU time. An end is None where it is unknown."""

    low: float | None
    high: float | None
    # What decides whether it is worth measuring.
    likely: float
    # Otherwise its ends are only a floor and a ceiling.
    is_estimate: bool = True

    def __str__(self) -> str:
        if self.is_estimate and self.low is not None and self.high is not None:
            low, high = round(self.low), round(self.high)
            is_tiny = self.low > -0.5 and self.high < 1
            return "under 1%" if is_tiny else f"about {low}%" if low == high else f"{low} to {high}%"
        floor = [f"at least {math.floor(self.low)}%"] if self.low and self.low >= 1 else []
        ceiling = [] if self.high is None else [f"at most {max(math.ceil(self.high), 1)}%"]
        return ", ".join(floor + ceiling) or "unknown"


@dataclass(frozen=True)
class Change:
    switch: str
    state: str
    options: dict[str, Any] = field(default_factory=dict)
    # Those options that the user's variables lack.
    added: dict[str, Any] = field(default_factory=dict)
    # These five are as in Prospect.
    parts: dict[str, list[float]] = field(default_factory=dict)
    has_floor: bool = True
    has_ceiling: bool = True
    typical: float = 0
    doubt: str = ""
    is_unread: bool = False
    refusal: str | None = None
    # The switches that must go with it, or before it.
    needs: list[str] = field(default_factory=list)
    accept: list[str] = field(default_factory=list)
    pending: Pending = field(default_factory=Pending)
    gives_up: list[str] = field(default_factory=list)
    exposes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        names = [str(name) for one in self.added.values() for name in one]
        return self.switch if self.is_unread else f"{self.switch}: {listed(names, most=2) or self.state}"

    @property
    def is_possible(self) -> bool:
        return not (self.is_unread or self.refusal)

    def is_within(self, states: Mapping[str, str], options: Mapping[str, Mapping[str, Any]]) -> bool:
        """Whether a step that has these, by switch, makes all of this change."""
        given = options.get(self.switch, {})
        covered = (_spelled(value) <= _spelled(given.get(name)) for name, value in self.options.items())
        return states.get(self.switch) == self.state and all(covered)


def with_bases(change: Change, among: Sequence[Change]) -> list[Change]:
    """The host has tried it out on the first possible change of each switch that it needs."""
    return [*(next(one for one in among if one.switch == name and one.is_possible) for name in change.needs), change]


def saving_of(changes: Iterable[Change]) -> Saving:
    """Work that several of them remove is saved once."""
    every = list(changes)
    low = _together([one for one in every if one.has_floor], 0)
    high = _together(every, 1)
    estimated = [one for one in every if not one.doubt]
    likely = (_together(estimated, 0) + _together(estimated, 1)) / 2 + sum(one.typical for one in every)
    has_floor = not every or any(one.has_floor for one in every)
    has_ceiling = all(one.has_ceiling for one in every)
    return Saving(low if has_floor else None, high if has_ceiling else None, likely, estimated == every)


def on_top(earlier: Sequence[Change], changes: Sequence[Change]) -> Saving:
    """Of the CPU time that the earlier ones leave. A change takes the place of an earlier one of its switch."""
    switches = {one.switch for one in changes}
    base = [one for one in earlier if not one.doubt]
    before, after = saving_of(base), saving_of([*(one for one in base if one.switch not in switches), *changes])

    def rest(then: float | None, now: float | None) -> float | None:
        return None if then is None or now is None else 100 * (now - then) / max(100 - then, 1)

    low, high = rest(before.low, after.low), rest(before.high, after.high)
    if low is not None and high is not None:
        low, high = sorted((low, high))
    has_floor = any(one.has_floor for one in changes)
    return Saving(low if has_floor else None, high, rest(before.likely, after.likely) or 0, after.is_estimate)


def _together(changes: Sequence[Change], end: int) -> float:
    kinds = {kind for one in changes for kind in one.parts}
    saved = {kind: max(one.parts[kind][end] for one in changes if kind in one.parts) for kind in kinds}
    # A program's time has its share of the kernel's work in it.
    programs, kernel = (sum(saved[kind] for kind in kinds if (kind in PROGRAMS) == side) for side in (True, False))
    return 100 - (100 - min(programs, _MOST)) * (100 - min(kernel, _MOST)) / 100


def _spelled(value: object) -> set[str]:
    items = value if isinstance(value, list) else [] if value is None else [value]
    return {str(item).lower().removesuffix(".service") for item in items}
