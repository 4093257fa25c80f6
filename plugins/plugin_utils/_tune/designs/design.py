"""A design says which configuration a canary has in which window, and makes a comparison of the windows' figures."""

from __future__ import annotations

import functools
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from ..._change.policy import Interruptions
from ..._sources.source import Window
from ..judging.budget import Budget
from ..log.model import Configuration, Continued, Event, Judged, Priced, Side, measured_steps
from ..log.standing import Standing
from ..planning.asked import Asked

Item = TypeVar("Item")
Finding = Judged | Continued | Priced


@dataclass(frozen=True)
class Move:
    to: Configuration
    # Those whose switches are called.
    steps: Configuration
    repeat: Interruptions = field(default_factory=Interruptions)
    # The step, or the total, whose sample follows.
    for_step: str | None = None
    # Whether it takes back what a failure or an interruption has left.
    puts_back: bool = False
    # For a trial, the parts that `for_step` takes.
    parts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Effort:
    """What a design takes of its canary."""

    # The windows that the judge still waits for, and the turns for them. A turn has any moves, and at most one window.
    due: int
    turns: int
    # In all, at most.
    samples: int
    profiles_left: Sequence[Side] = ()
    # Where there are several looks, the one that is due. Only canaries at the same one are pooled.
    look: int = 0
    # The seconds of each window that follows the samples.
    other_windows: Sequence[float] = ()
    # For the plan: what it does, where the number of samples would not say that, and further lines.
    outline: str = ""
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Observation(ABC):
    """One window that a design asks of the canary's source."""

    design: Design = field(compare=False, repr=False)
    # The steps that the host switches by itself meanwhile.
    flipped: Configuration = field(default=(), kw_only=True)

    def window(self, asked: Asked, tuning: str) -> Window:
        return asked.source.window("sample")

    @abstractmethod
    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        """What the log gets, once the window's calls are made. A failure comes last."""


class Comparison(Protocol):
    """What the judge takes: a `Look` at pairs, or `Trials` of parts."""

    @property
    def canaries_disagree(self) -> bool: ...

    def findings(self, step: str) -> Sequence[Finding]: ...


class Design(ABC):
    """For one canary: a step on top of those kept before it, or the total of all kept steps against none.

    It holds no state. All that it says follows from the standing, which has the other canaries too.
    """

    def __init__(self, standing: Standing, name: str, step: str, base: Configuration, added: Configuration) -> None:
        self.standing, self.name, self.step, self.added = standing, name, step, added
        self.sides: dict[Side, Configuration] = {"before": base, "after": (*base, *added)}
        self.canary = standing.canaries[name]
        self.evidence = self.canary.evidence[step]
        # It draws the order, so that nothing which drifts or recurs can favour a side. A resumed run has the same.
        self.lot = f"{standing.seed} {name} {step}"

    def fits(self) -> bool:
        return True

    @abstractmethod
    def effort(self) -> Effort: ...

    @abstractmethod
    def next_action(self) -> Move | Observation | None:
        """None while the canary waits for the others or for the judge."""

    @abstractmethod
    def comparison(self, pool: Sequence[Design]) -> Comparison:
        """`pool` has this design and those of like canaries, with no window due."""

    @functools.cached_property
    def repeat(self) -> Interruptions:
        """The steps whose place these take are undone for each sample."""
        plan = self.canary.plan
        return plan.repeat_of([*plan.sharing(self.sides["before"], self.added), *self.added])

    def _budget(self, pool: Sequence[Design], kind: type[Budget] = Budget) -> Budget:
        steps = measured_steps(canary.plan for canary in self.standing.canaries.values())
        return kind(self.standing.settings, steps, len(pool), self.standing.seconds_for(self.step))


def shuffled(items: Iterable[Item], dice: random.Random) -> list[Item]:
    # Python promises the same numbers in every release only for random().
    return sorted(items, key=lambda _: dice.random())
