"""A tuning's plan, and the events of its log."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ...module_utils._core.machine import Machine
from .._benchmark.figures import Figures
from .._change.model import Interruptions
from .statistics import Gain

TOTAL = "total"
Side = Literal["before", "after"]
SIDES: tuple[Side, Side] = ("before", "after")
# The names of the steps that are switched, in the order of the plan.
Configuration = tuple[str, ...]


@dataclass(frozen=True)
class Settings:
    pairs: int
    min_gain_percent: float
    keep: str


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


@dataclass(frozen=True)
class Canary:
    machine: Machine
    boot_id: str
    # The load's settings, without their secrets.
    load: dict[str, Any]
    profile_problem: str
    steps: list[Step]
    # The first release told its own change by its time in the journal. By switch.
    applied_at: dict[str, Any] = field(default_factory=dict)

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)


@dataclass(frozen=True)
class Medians:
    requests_per_second: float
    p50_ms: float
    p99_ms: float
    cpu_microseconds: float


@dataclass(frozen=True)
class Verdict:
    verdict: str
    reason: str | None = None
    # Whether the step is to be kept.
    chosen: bool = False
    confidence: float | None = None
    gain_percent: Gain | None = None
    p99_change_percent: Gain | None = None
    pairs_needed: int | None = None
    medians: dict[Side, Medians] | None = None


@dataclass(frozen=True)
class Planned:
    """A run begins, on canaries that are as they were found. Earlier verdicts and half pairs no longer count."""

    at: str
    settings: Settings
    canaries: dict[str, Canary]


@dataclass(frozen=True)
class Discarded:
    """A step's samples and profiles no longer count."""

    canary: str
    step: str


@dataclass(frozen=True)
class Moving:
    """From now until Moved, these steps may be in any state."""

    canary: str
    steps: Configuration


@dataclass(frozen=True)
class Moved:
    canary: str
    to: Configuration
    # The step whose next sample may follow this move.
    for_step: str | None = None


@dataclass(frozen=True)
class Sampled:
    canary: str
    step: str
    pair: int
    side: Side
    # In seconds since 1970.
    at: float
    figures: Figures


@dataclass(frozen=True)
class Profiled:
    canary: str
    step: str
    side: Side
    # What kernel_profile returned, or a `problem`.
    profile: dict[str, Any]


@dataclass(frozen=True)
class Judged:
    # Those whose samples were pooled.
    canaries: list[str]
    step: str
    verdict: Verdict


@dataclass(frozen=True)
class Failed:
    # These two are None for a failure that is no step's.
    canary: str | None
    step: str | None
    cause: str
    # Whether this run must change no canary any more, since one may be down.
    halts: bool = False


@dataclass(frozen=True)
class Finished:
    at: str


Event = Planned | Discarded | Moving | Moved | Sampled | Profiled | Judged | Failed | Finished
