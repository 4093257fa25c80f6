"""A design says which configuration a canary has in which window, and makes a comparison of the windows' figures."""

from __future__ import annotations

import functools
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

from ....module_utils._core.errors import HotpathError
from ..._change.policy import Interruptions
from ..._sources.source import LoadWindow, Window
from ..judging import answers
from ..judging.budget import Budget
from ..judging.crossing import Crossing
from ..judging.prices import Trials
from ..judging.verdicts import Look
from ..log.model import (
    SIDES,
    TOTAL,
    Configuration,
    Event,
    Failed,
    Profiled,
    Sampled,
    Side,
    measured_steps,
)
from ..log.standing import Standing
from ..planning.asked import Asked

Item = TypeVar("Item")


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
        return asked.load.window("sample")

    @abstractmethod
    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        """What the log gets, once the window's calls are made. A failure comes last."""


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
    def comparison(self, pool: Sequence[Design]) -> Look | Trials | Crossing:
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


@dataclass(frozen=True)
class Sample(Observation):
    pair: int
    side: Side
    # For a trial, the parts that it takes.
    parts: list[str] | None = None
    # Whether it may be the last chance to see that the step changes the answers.
    is_last: bool = False

    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        name, step, earlier = self.design.name, self.design.step, self.design.evidence.samples
        window = cast(LoadWindow, window)
        try:
            sample = Sampled(name, step, self.pair, self.side, at, window.figures(), self.parts)
            if step != TOTAL and (planned := self.design.canary.plan.step(step)).devices:
                named_in = (f"{switch}_interfaces" for switch, has in planned.options.items() if "interfaces" in has)
                window.require_crossing(list(planned.devices), " or ".join(named_in))
        except HotpathError as error:
            before = answers.answers_of(earlier, "before") if self.side == "after" else []
            known = "".join(f" Before the step, {one.request} got {answers.told(one)}." for one in before[:3])
            return [Failed(name, step, f"{error}{known}")]
        taken = [*earlier, sample]
        change = asked.compares_answers and (
            answers.change_in(taken) or answers.change_of_content([*self._alike(), *taken], is_last=self.is_last)
        )
        return [sample, Failed(name, step, change)] if change else [sample]

    def _alike(self) -> list[Sampled]:
        """The first step was measured against the total's baseline, and the last one on top of all the others."""
        design = self.design
        ends = zip((design.added[0], design.added[-1]), SIDES, strict=True) if design.step == TOTAL else ()
        taken = ((one, side) for end, side in ends for one in design.canary.evidence[end].samples)
        return [one for one, side in taken if one.side == side and one.parts is None]


@dataclass(frozen=True)
class Profile(Observation):
    """It has a window of its own, because perf would slow a sample."""

    side: Side

    def window(self, asked: Asked, tuning: str) -> Window:
        return asked.load.window("profile")

    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        try:
            profile = cast(LoadWindow, window).profile() or {}
        except HotpathError as error:
            profile = {"problem": str(error)}
        return [Profiled(self.design.name, self.design.step, self.side, profile, at)]
