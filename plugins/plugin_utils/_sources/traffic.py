"""What a source of live traffic tells a tuning, and what it is told: which hosts have a step in which period."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...module_utils._measure.counters.growth import Growth
from .figures import Figures, ServerCpu, Surroundings

# With fewer, a period is void.
FEWEST_REQUESTS = 100
# Of requests in a second. With less, a tuning is refused.
LEAST_RATE = 5
LATE = "The host did not switch the step in time."
DROPPED = "It got hardly any traffic. The balancer may have dropped it."
UNREACHED = "It could not be reached."
_SHORTEST_SECONDS = 4
_SCRAPES = 4
# Our work is spread so thinly that it takes this share of a core, unless the time between two looks grew too long.
# A look's CPU time includes its part in starting the recorder.
_OWN_SHARE, _LOOK_CPU_SECONDS = 0.006, 0.04
_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 10, 120


@dataclass(frozen=True)
class Tally:
    """One host's traffic over some time."""

    seconds: float
    counts: Growth
    # In CPUs.
    user: float = 0
    kernel: float = 0
    stolen: float = 0

    @classmethod
    def total(cls, parts: Sequence[Tally]) -> Tally:
        """Of the counts alone."""
        return cls(sum(one.seconds for one in parts), Growth.total(one.counts for one in parts))

    @property
    def rate(self) -> float:
        return self.counts.requests / self.seconds

    @property
    def failing(self) -> float:
        return min(self.counts.errors / max(self.counts.requests, 1), 1)

    @property
    def timed(self) -> float:
        """The requests in the histogram."""
        return max(self.counts.buckets.values(), default=0)

    def percentile_ms(self, percent: float) -> float:
        """As Prometheus estimates it: evenly spread within a bucket. Zero without a histogram."""
        rank, lower, below = self.timed * percent / 100, 0.0, 0.0
        for bound, count in self._buckets:
            if count >= rank > 0:
                return lower if math.isinf(bound) else lower + (bound - lower) * (rank - below) / (count - below)
            lower, below = bound, count
        return 0

    def slower_than(self, milliseconds: float) -> float:
        """The requests that certainly were."""
        return next((self.timed - count for bound, count in self._buckets if bound >= milliseconds), 0)

    @functools.cached_property
    def figures(self) -> Figures:
        # A request that fails may be cheap, and must not lower the cost of the others.
        busy, good = self.user + self.kernel, max(self.rate * (1 - self.failing), 1 / self.seconds)
        return Figures(
            self.rate,
            {"p50": self.percentile_ms(50), "p99": self.percentile_ms(99)},
            ServerCpu(1e6 * busy / good, 100 * self.kernel / busy if busy else 0),
            [],
            failed_percent=100 * self.failing,
            surroundings=Surroundings(self.stolen),
        )

    @functools.cached_property
    def _buckets(self) -> list[tuple[float, float]]:
        return sorted((float(bound), count) for bound, count in self.counts.buckets.items())


@dataclass(frozen=True)
class Traffic:
    """What a host's counters showed before anything was changed."""

    usual: Tally
    # What is guarded, in words.
    watched: list[str]
    # The same for two hosts that would count the same requests. Empty where that cannot be.
    counted: str = ""
    # Zero where the host reads its own page.
    scrape_seconds: float = 0
    read_seconds: float = 0
    read_cpu_seconds: float = 0


@dataclass(frozen=True)
class FlipCost:
    """The defaults are a guess, for the plan."""

    seconds: float = 0.03
    cpu_seconds: float = 0.02
    # Of the call that renews the host's orders.
    call_seconds: float = 0


@dataclass(frozen=True)
class Pace:
    """In seconds from the start of a period."""

    seconds: float
    # When the figures begin to count, and how long before a look its reading is made.
    settle: float
    lead: float
    # How often in a period the controller looks.
    looks: int
    # Between the flips that take a step back and those that make it.
    gap: float = 0

    @classmethod
    def of(cls, hosts: Sequence[Traffic], settle: float, least: float = 0, flips: Sequence[FlipCost] = ()) -> Pace:
        """`least` are the seconds that must count."""
        gap = max((1.5 * one.seconds + 0.3 for one in flips), default=0)
        settle, lead = settle + 2 * gap, 0.25 + 2 * max(one.read_seconds for one in hosts)
        for_requests = 3 * FEWEST_REQUESTS / max(min(one.usual.rate for one in hosts), 1)
        counted = max(least, _SHORTEST_SECONDS, for_requests, _SCRAPES * max(one.scrape_seconds for one in hosts))
        cost = _LOOK_CPU_SECONDS + 2 * max(one.read_cpu_seconds for one in hosts)
        # A host keeps its side at one in four changes of period.
        cost += 0.75 * max((one.cpu_seconds for one in flips), default=0)
        # The controller asks one host after the other.
        asking = max(len(hosts) / 2, 2 * sum(one.call_seconds for one in flips))
        between = max(min(cost / _OWN_SHARE, _LONGEST_LOOK_SECONDS), asking)
        seconds = max(settle + counted + lead, between)
        return cls(round(seconds, 1), settle, lead, max(int(seconds / max(between, _LOOK_SECONDS)), 1), gap)


@dataclass(frozen=True)
class Slot:
    """In the second half of a round, the hosts have the other side."""

    round: int
    half: int
    changed: list[str]


@dataclass(frozen=True)
class Period(Slot):
    tallies: dict[str, Tally] = field(default_factory=dict)
    # By host, why its figures do not count, and why its health check failed.
    troubles: dict[str, str] = field(default_factory=dict)
    ailments: dict[str, str] = field(default_factory=dict)
    # Why the step must go at once.
    harm: str = ""

    @functools.cached_property
    def shares(self) -> dict[str, float]:
        """Of the traffic, against the mean of the hosts. Where none has any, none stands out."""
        mean = sum(tally.rate for tally in self.tallies.values()) / max(len(self.tallies), 1)
        return {host: tally.rate / mean if mean else 1 for host, tally in self.tallies.items()}

    @property
    def unwell(self) -> set[str]:
        """The hosts that may not be serving."""
        return {*self.ailments, *(host for host, why in self.troubles.items() if why.startswith((DROPPED, UNREACHED)))}

    @property
    def counts(self) -> bool:
        return not self.troubles and not self.harm


@dataclass(frozen=True)
class Flips:
    """A host's timer, which waits for orders."""

    cost: FlipCost
    ticket: dict[str, str]
    command: str
    folder: str
    # Where it says why it has ended.
    ended: str


@dataclass(frozen=True)
class Station:
    traffic: Traffic
    # As the source's check gave it.
    load: dict[str, Any]
    # None where the controller has switched the host.
    flips: Flips | None


class Watch(Protocol):
    def glance(self, so_far: Period) -> str:
        """The harm in a period that is under way, with its warm-up."""

    def take(self, period: Period) -> Period:
        """With any further troubles, and the harm."""

    @property
    def stuck(self) -> tuple[str, str] | None:
        """The host and the cause, once so many periods are void that more are of no use."""


@dataclass(frozen=True)
class Timetable:
    stations: Mapping[str, Station]
    slots: Sequence[Slot]
    pace: Pace
    watch: Watch
