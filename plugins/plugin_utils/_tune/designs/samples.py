"""The windows in which a canary keeps one configuration: a sample, and a profile."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._core.errors import HotpathError
from ..._sources.source import Window
from ..judging import answers
from ..log.model import SIDES, TOTAL, Event, Failed, Profiled, Sampled, Side
from ..planning.asked import Asked
from .design import Observation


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
        return asked.source.window("profile")

    def events(self, asked: Asked, window: Window, at: float) -> list[Event]:
        try:
            profile = window.profile() or {}
        except HotpathError as error:
            profile = {"problem": str(error)}
        return [Profiled(self.design.name, self.design.step, self.side, profile, at)]
