"""Fast alternation, in figures: how the time is cut into slices, and how the slices become pairs. Pure."""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise
from statistics import fmean

from ....module_utils._core.cpu_time import Use
from ....module_utils._measure.load import histogram
from ....module_utils._measure.load.options import MAX_SECONDS_OF_SLICES
from ....module_utils._measure.load.run import InvalidRun
from ....module_utils._timer.messages import Schedule
from ..figures import Figures, Pair

# Neighbouring slices are alike, so the judge gets blocks of them.
BLOCKS = 15
FEWEST_BLOCKS = 8
_SHORTEST_SLICE = 0.2
_FEWEST_REQUESTS = 200
# A server opens about so many connections a second; far fewer with TLS.
_CONNECTIONS_A_SECOND = {False: 5000, True: 400}
# What a busy host takes to wake a process, or to end one.
_SLACK = 0.03
_MOST_MISSED = 0.25
# A client takes 10,000 slices at most.
_MOST_PAIRS = 5000


@dataclass(frozen=True)
class Pace:
    """What a slice needs so that it measures a service at work, and not one that is taking connections."""

    settle: float
    seconds: float
    # Until the requests of a load that has stopped are served.
    drain: float

    @classmethod
    def of(cls, samples: Iterable[Figures], connections: int, tls: bool) -> Pace:
        p99, rates = zip(*((one.latency_ms["p99"] / 1000, one.requests_per_second) for one in samples), strict=True)
        settle = _SLACK + 2 * max(p99) + connections / _CONNECTIONS_A_SECOND[tls]
        return cls(settle, max(_SHORTEST_SLICE, 2 * settle, _FEWEST_REQUESTS / min(rates)), max(p99))


@dataclass(frozen=True)
class Slice:
    """As all clients and the server saw it."""

    requests_per_second: float
    latencies: histogram.Histogram
    use: Use
    requests: int
    failed: int


def schedule(pace: Pace, flip_seconds: float, doubt: float, total: float, start_at: float, seed: object) -> Schedule:
    """`doubt` is how far the hosts' clocks may be apart. No load runs during a flip, nor a flip during a load."""
    lead = 1.5 * flip_seconds + _SLACK + doubt
    period = pace.settle + pace.seconds + pace.drain + _SLACK + doubt + lead
    if (pairs := min(int(total / period / 2), _MOST_PAIRS)) < FEWEST_BLOCKS:
        needed = int(2 * period * BLOCKS) + 1
        fits = needed <= MAX_SECONDS_OF_SLICES
        way_out = f"needs hotpath_alternate_seconds={needed} or more" if fits else "takes too long"
        raise InvalidRun(f"A slice takes {period:.1f} s here, so alternating {way_out}.")
    # By lot, so that nothing which drifts or recurs on a host can favour a side.
    dice = random.Random(str(seed))
    sides = "".join(dice.choice(("01", "10")) for dummy in range(pairs))
    return Schedule(start_at, period, pace.settle, pace.seconds, lead, doubt, sides)


def blocks(sides: str, slices: Sequence[Slice | None]) -> list[Pair]:
    """A slice that is missing takes its partner's rate and CPU time along.

    The partner's latencies and failures still count, since a stall makes the next slice late.
    """
    pairs = [dict(zip(sides[at : at + 2], slices[at : at + 2], strict=True)) for at in range(0, len(sides), 2)]
    whole = [number for number, pair in enumerate(pairs) if all(pair.values())]
    if len(whole) < max(FEWEST_BLOCKS, (1 - _MOST_MISSED) * len(pairs)):
        raise InvalidRun(f"The hosts stayed on schedule in only {len(whole)} of {len(pairs)} pairs of slices.")
    count = min(BLOCKS, len(whole))
    edges = [0, *(whole[len(whole) * block // count] for block in range(1, count)), len(pairs)]
    return [(_joined(pairs[begin:end], "0"), _joined(pairs[begin:end], "1")) for begin, end in pairwise(edges)]


def _joined(pairs: Sequence[Mapping[str, Slice | None]], side: str) -> Figures:
    taken = [one for pair in pairs if (one := pair[side])]
    paired = [one for pair in pairs if (one := pair[side]) and all(pair.values())]
    rate = fmean(one.requests_per_second for one in paired)
    use = Use(*map(fmean, zip(*(astuple(one.use) for one in paired), strict=True)))
    latencies = histogram.merged(one.latencies for one in taken)
    return Figures.of(rate, use, latencies, sum(one.requests for one in taken), sum(one.failed for one in taken))
