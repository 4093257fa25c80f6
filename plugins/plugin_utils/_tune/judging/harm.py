"""What a step may cost beside its gain: the tail of the latency, failed requests and throughput. Pure."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ..._sources.figures import Pair
from .measures import P99, SUCCESS, THROUGHPUT, Measure
from .statistics import Change, percent_of

# In percent. A tail that is so much worse must be ruled out, and one that is clearly a little worse is harm too.
MUCH_WORSE, A_LITTLE_WORSE = 50, 2
# Of all requests, in percent: so many more failures must be ruled out, or half as many again if that is more.
_MORE_FAILURES = 0.1


@dataclass(frozen=True)
class Doubt:
    """A harm that the samples do not rule out."""

    text: str
    change: Change
    # How far its estimate lies on the safe side of the limit, as a logarithm.
    distance: float


@dataclass(frozen=True)
class Harms:
    change_of: Callable[[Measure], Change]
    # In percent, without the step.
    failing: float

    @classmethod
    def in_pairs(cls, pairs: Sequence[Pair]) -> Harms:
        failing = fmean(before.failed_percent for before, dummy in pairs)
        return cls(functools.cache(lambda measure: measure.change(pairs)), failing)

    def shown(self, objective: Measure, confidence: float, least: float) -> str | None:
        p99, success, served = (self.change_of(one).at(confidence) for one in (P99, SUCCESS, THROUGHPUT))
        if success.high < 0:
            after = self.failing - success.estimate * (1 - self.failing / 100)
            return f"Clearly more requests fail with it: {after:.2f}%, against {self.failing:.2f}% without it."
        if p99.low > A_LITTLE_WORSE:
            return f"Its p99 latency is clearly worse, by {p99.estimate:.1f}%."
        if objective is not THROUGHPUT and served.high < 0 and served.estimate < -least:
            return f"It serves clearly fewer requests, by {-served.estimate:.1f}%."
        return None

    def not_ruled_out(self, confidence: float) -> Doubt | None:
        p99, success = self.change_of(P99), self.change_of(SUCCESS)
        if (worst := p99.at(confidence).high) >= MUCH_WORSE:
            much = f"up to {worst:,.0f}% worse" if worst < 1000 else "many times worse"
            return Doubt(f"its p99 latency may be {much}", p99, math.log1p(MUCH_WORSE / 100) - p99.mean)
        if (worst := -success.at(confidence).low) >= self._allowed:
            distance = success.mean - math.log1p(-self._allowed / 100)
            return Doubt(f"up to {worst:.2f}% of all requests may fail because of it", success, distance)
        return None

    def seen(self) -> str | None:
        """Past a limit in these samples, though perhaps in too few of them to be clear."""
        p99, success = (percent_of(self.change_of(one).mean) for one in (P99, SUCCESS))
        if p99 >= MUCH_WORSE:
            return f"Over all samples, its p99 latency was {p99:,.0f}% worse."
        return f"Over all samples, {-success:.2f}% more of the requests failed." if -success >= self._allowed else None

    def past_limit(self, confidence: float) -> str | None:
        """Clearly so."""
        p99, success = (self.change_of(one).at(confidence) for one in (P99, SUCCESS))
        return self.seen() if p99.low >= MUCH_WORSE or -success.high >= self._allowed else None

    @property
    def _allowed(self) -> float:
        return more_failures(self.failing)


def more_failures(failing: float) -> float:
    """How many more are allowed, where so many fail without the step. Both are in percent of all requests."""
    return max(_MORE_FAILURES, failing / 2)
