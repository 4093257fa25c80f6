"""A tuning's plan, and the events of its log."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ....module_utils._core.machine import Machine
from ....module_utils._switches.register import SWITCHES
from ..._change.model import Part
from ..._change.policy import Interruptions
from ..._forecast.stored import Foreseen
from ..._input.decision import NetworkDevice
from ..._input.declared import Keep, Objective
from ..._sources.figures import Figures, Pair
from ..._sources.source import SetUp
from ..._sources.traffic import Flips, Period

TOTAL = "total"
Side = Literal["before", "after"]
SIDES: tuple[Side, Side] = ("before", "after")
Word = Literal[
    "faster", "slower", "no worthwhile gain", "inconclusive", "harmful",
    "nothing to change", "not measured", "not judged", "invalid",
]  # fmt: skip
# The names of the steps that are switched, in the order of the plan.
Configuration = tuple[str, ...]
# Why a crossover is over: an early look has settled it, its time is up, or it has done harm. Empty while it goes on.
Ending = Literal["", "clear", "time", "harm"]


@dataclass(frozen=True)
class Settings:
    pairs: int
    min_gain_percent: float
    keep: Keep
    objective: Objective
    alternate_seconds: int
    # Zero unless the traffic is live.
    live_seconds: int = 0
    warmup_seconds: int = 0


@dataclass(frozen=True)
class OwnTasks:
    """The two files of a step of the user's own."""

    apply: str
    undo: str
    digest: str
    # Under live traffic, whether they may restart or reboot.
    restarts: bool = False


@dataclass(frozen=True)
class Step:
    name: str
    # These two are by switch.
    states: dict[str, str]
    options: dict[str, dict[str, Any]]
    # Without any, there is nothing to measure.
    changes: list[str]
    gives_up: list[str]
    # What each of its samples follows, on both sides. Containers have the options that they were found with.
    repeat: Interruptions
    own: OwnTasks | None = None
    # Earlier steps without which it would be refused.
    needs: list[str] = field(default_factory=list)
    # Of its one switch, where those are priced.
    parts: list[Part] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    # By name, those that its load must cross.
    devices: dict[str, NetworkDevice] = field(default_factory=dict)
    can_flip: bool = True
    flips_in_service: bool = False
    forgets_connections: bool = False
    # For the report, on what is changed.
    details: list[str] = field(default_factory=list)
    # By switch, as it returns them.
    compose_overrides: dict[str, dict[str, dict[str, dict[str, Any]]]] = field(default_factory=dict)

    @property
    def weakens(self) -> bool:
        return any(SWITCHES[switch].weakens for switch in self.states)

    @property
    def is_priced(self) -> bool:
        return len(self.parts) > 1

    @property
    def part_names(self) -> list[str]:
        return [part.name for part in self.parts]

    @property
    def part_options(self) -> dict[str, Any]:
        joined: dict[str, Any] = {}
        for option, more in (pair for part in self.parts for pair in part.options.items()):
            earlier = joined.get(option, type(more)())
            joined[option] = earlier | more if isinstance(more, dict) else earlier + more
        return joined

    def narrowed(self, names: Collection[str]) -> Step:
        """The step that takes only these of its parts, at least one."""
        step = replace(self, parts=[part for part in self.parts if part.name in names])
        options = {switch: {**given, **step.part_options} for switch, given in self.options.items()}
        losses = dict.fromkeys(loss for part in step.parts for loss in part.gives_up)
        return replace(step, options=options, gives_up=list(losses))


@dataclass(frozen=True)
class Canary:
    machine: Machine
    boot_id: str
    load: dict[str, Any]
    source: SetUp
    profile_problem: str
    steps: list[Step]
    # By switch, the time in the host's journal of a change that is this tuning's, though the journal does not say so.
    applied_at: dict[str, Any] = field(default_factory=dict)
    # Those of hotpath_services that ran when the tuning was planned.
    running: list[str] = field(default_factory=list)
    forecast: Foreseen | None = None

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)

    def narrowed(self, name: str, parts: Collection[str]) -> Canary:
        return replace(self, steps=[step.narrowed(parts) if step.name == name else step for step in self.steps])

    def deciding(self, configuration: Configuration) -> dict[str, str]:
        """By switch, the step whose request holds. A later step takes the place of an earlier one."""
        return {switch: name for name in configuration for switch in self.step(name).states}

    def sharing(self, among: Configuration, steps: Configuration) -> Configuration:
        """Those that have a switch in common with the steps."""
        return tuple(name for name in among if self.deciding(steps).keys() & self.step(name).states.keys())

    def repeat_of(self, steps: Iterable[str]) -> Interruptions:
        return Interruptions.of_all(self.step(name).repeat for name in steps)

    def restarts(self, steps: Configuration) -> bool:
        return any(step.repeat or (step.own and step.own.restarts) for step in map(self.step, steps))


def measured_steps(canaries: Iterable[Canary]) -> int:
    return len({step.name for canary in canaries for step in canary.steps if step.changes})


@dataclass(frozen=True)
class Gain:
    """In percent of the figure before."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Verdict:
    verdict: Word
    reason: str | None = None
    # Whether the step is to be kept.
    chosen: bool = False
    # That its intervals hold, whichever look gave them.
    confidence: float | None = None
    # In the objective: what the step adds to the throughput, or saves of CPU time or latency.
    gain_percent: Gain | None = None
    p99_change_percent: Gain | None = None
    pairs_needed: int | None = None
    # What this look's intervals were worked out with.
    level: float | None = None
    # Of the total: that no step is to be kept after all.
    refutes: bool = False


class Event:
    """In results.json, each has the name of its class."""


@dataclass(frozen=True)
class Planned(Event):
    """A run begins, on canaries that are as they were found. Earlier verdicts and half pairs no longer count."""

    at: str
    settings: Settings
    canaries: dict[str, Canary]
    # For the order of the samples.
    seed: str
    # How this run measures and judges, in sentences. A later release may do that differently.
    method: list[str]


@dataclass(frozen=True)
class Discarded(Event):
    """A step's samples and profiles no longer count."""

    canary: str
    step: str


@dataclass(frozen=True)
class Moving(Event):
    """From now until Moved, these steps may be in any state."""

    canary: str
    steps: Configuration


@dataclass(frozen=True)
class Moved(Event):
    canary: str
    to: Configuration
    # The step whose next sample may follow this move.
    for_step: str | None = None


@dataclass(frozen=True)
class Sampled(Event):
    canary: str
    step: str
    pair: int
    side: Side
    # In seconds since 1970.
    at: float
    figures: Figures
    # For a trial of the pricing, the parts that it takes. Its number is then in `pair`.
    parts: list[str] | None = None


@dataclass(frozen=True)
class Alternated(Event):
    """The canary has flipped the step, and is seen to be as it was before."""

    canary: str
    step: str
    at: float
    # Each is of a block of slices. Without any, the step gets samples like the others.
    pairs: list[Pair]
    problem: str = ""


@dataclass(frozen=True)
class Prepared(Event):
    """The canary is ready for the periods of a step under live traffic."""

    canary: str
    step: str
    at: float
    # Where it switches the step by itself.
    flips: Flips | None


@dataclass(frozen=True)
class Crossed(Event):
    """Some periods of all canaries."""

    step: str
    at: float
    periods: list[Period]
    ending: Ending


@dataclass(frozen=True)
class Stilled(Event):
    """The canary's flips have ended, and it is seen to be as it was before."""

    canary: str
    step: str


@dataclass(frozen=True)
class Profiled(Event):
    canary: str
    step: str
    side: Side
    # What kernel_profile returned, or a `problem`.
    profile: dict[str, Any]
    at: float


@dataclass(frozen=True)
class Judged(Event):
    # Those whose samples were pooled.
    canaries: list[str]
    step: str
    verdict: Verdict
    # How many pairs of samples it took from each, unless it took all. A resumed tuning may hold more.
    pairs: int | None = None


@dataclass(frozen=True)
class Price:
    part: str
    gain_percent: Gain
    verdict: Word
    chosen: bool


@dataclass(frozen=True)
class Priced(Event):
    """From here on the step takes only its chosen parts."""

    canaries: list[str]
    step: str
    prices: list[Price]
    # That each interval holds.
    confidence: float
    # What the chosen parts gain, if their prices add up.
    summed_percent: float

    @property
    def chosen(self) -> list[str]:
        return [price.part for price in self.prices if price.chosen]


@dataclass(frozen=True)
class Continued(Event):
    """A look at so many pairs has left the step open."""

    canaries: list[str]
    step: str
    pairs: int
    # Where the remaining pairs will probably not settle it either.
    outlook: str = ""


@dataclass(frozen=True)
class Failed(Event):
    # These two are None for a failure that is no step's.
    canary: str | None
    step: str | None
    cause: str
    # Whether this run must change no canary any more, since one may be down.
    halts: bool = False


@dataclass(frozen=True)
class Finished(Event):
    at: str
