"""Whole tunings at the default settings, through the real scheduler and judge, on hosts with several kinds of noise."""

import functools
import math
import random
from dataclasses import dataclass
from statistics import fmean, stdev

from plugins.module_utils._measure.load import histogram
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._sources.figures import Figures, ServerCpu
from tests.support.tunings import Tuning, canary, simulate_figures
from tests.unit.model_host import RESTARTS, ModelHost

STEPS = ("cpu_mitigations", "syscall_audit", "seccomp", "netfilter")
SAMPLE_SECONDS = 15


# Each gives a function of the time, whose standard deviation is 1.
def steady(dice):
    return lambda _: dice.gauss(0, 1)


def drifting(dice):
    """It forgets its level in about five samples, and also has a trend of its own."""
    level, slope = dice.gauss(0, 1), dice.choice((-1, 1)) * 0.1 / SAMPLE_SECONDS

    def noise(seconds):
        nonlocal level
        level = 0.8 * level + dice.gauss(0, 0.6)
        return level + slope * seconds

    return noise


def heavy_tailed(dice):
    """One sample in twenty meets a neighbour that slows it by five times the usual noise."""
    return lambda _: (dice.gauss(0, 1) - 5 * (dice.random() < 0.05)) / math.sqrt(1 + 25 * 0.05 * 0.95)


def periodic(dice):
    """A job runs for half of every minute, so it recurs every fourth sample."""
    phase = dice.uniform(0, 60)
    return lambda seconds: 0.95 * (1 if (seconds + phase) % 60 < 30 else -1) + dice.gauss(0, 0.31)


def every_other(dice):
    """As periodic, with a job that recurs every second sample, and hardly any other noise."""
    phase = dice.choice((0, SAMPLE_SECONDS))
    return lambda seconds: (1 if (seconds + phase) % 30 < 15 else -1) + dice.gauss(0, 0.05)


NOISES = (steady, drifting, heavy_tailed, periodic, every_other)


def sample(rate, p99_ms):
    latencies = {round(1000 * p99_ms * factor): count for factor, count in _LATENCIES}
    cpu, text = ServerCpu(1e6 / rate, 50), histogram.text_of(latencies)
    return Figures(rate, histogram.percentiles_ms(latencies), cpu, [], latency_histogram=text)


# As multiples of the p99, with the requests of each among 1,000.
_LATENCIES = ((0.3, 500), (0.55, 400), (0.7, 50), (0.8, 25), (0.9, 10), (1, 7), (1.15, 4), (1.4, 4))


@functools.cache
def planned(steps=STEPS, **variables):
    host = ModelHost(**dict.fromkeys(SWITCHES, RESTARTS))
    return Tuning(api=canary(",".join(steps), host, hotpath_profile=False, **variables)).plan()


def tunings(noise, spread, count, gain=0, tail=None, steps=STEPS, **variables):
    """The step seccomp gains so many percent, and multiplies the p99 by `tail`. By default the p99 falls with it."""
    dice, factor = random.Random(f"{noise.__name__} {spread} {gain} {tail}"), 1 + gain / 100
    for dummy in range(count):
        host = noise(dice)

        def measure(dummy, switched, seconds, host=host):
            is_on, speed = "seccomp" in switched, math.exp(spread * host(seconds))
            # The tail follows the host's speed, and has as much noise again of its own.
            p99 = 10 * (tail or 1 / factor) ** is_on / speed * dice.lognormvariate(0, spread)
            return sample(1000 * factor**is_on * speed, p99)

        yield simulate_figures(planned(steps, **variables), measure, seed=str(dice.random()), seconds=SAMPLE_SECONDS)


def share_kept(standings, step=None):
    return fmean(step in one.kept("api") if step else bool(one.kept("api")) for one in standings)


@dataclass(frozen=True)
class Announced:
    kept: int
    # In percentage points, with its standard error.
    bias: float
    error: float
    coverage: float

    @classmethod
    def of(cls, standings, truth):
        gains = [one.total_of("api").gain_percent for one in standings if "seccomp" in one.kept("api")]
        misses = [gain.estimate - truth for gain in gains]
        covered = fmean(gain.low <= truth <= gain.high for gain in gains)
        return cls(len(gains), fmean(misses), stdev(misses) / math.sqrt(len(gains)), covered)
