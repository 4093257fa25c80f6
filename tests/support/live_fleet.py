"""Model canaries behind a balancer, whose traffic wanders. The scheduler, the guard and the judge are tune's own."""

import functools
import math
import random
from dataclasses import dataclass, field, replace
from statistics import NormalDist, fmean, stdev

from plugins.module_utils._measure.counters.growth import Growth
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._sources.live.check import Check
from plugins.plugin_utils._sources.live.periods import Periods
from plugins.plugin_utils._sources.traffic import FlipCost, Flips, Period, Tally, Traffic
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.designs.crossover import Cross
from plugins.plugin_utils._tune.designs.design import Move
from plugins.plugin_utils._tune.log.model import Moved, Moving
from plugins.plugin_utils._tune.planning.asked import Asked
from plugins.plugin_utils._tune.planning.assessment import assess
from plugins.plugin_utils._tune.running import session
from tests.support import tunings
from tests.unit.model_host import RESTARTS, ModelHost, ModelTarget

DRAIN, UNDRAIN = __file__, tunings.__file__
VARIABLES = {
    "groups": {"all": []},
    "hotpath_traffic": "live",
    "hotpath_metrics_url": "http://127.0.0.1:8080/metrics",
    "hotpath_requests_metric": "http_requests_total",
    "hotpath_errors_metric": 'http_requests_total{code=~"5.."}',
    "hotpath_latency_metric": "http_request_duration_seconds",
    "hotpath_health_url": "http://api/",
    "hotpath_drain_tasks": DRAIN,
    "hotpath_undrain_tasks": UNDRAIN,
    "hotpath_allow_restart": True,
    "hotpath_allow_reboot": True,
}
RATE = 150
BOUNDS_MS = (1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, math.inf)
_NORMAL = NormalDist()


def tally(rate=RATE, cpu_ms=1.0, seconds=5, errors=0, median_ms=5):
    """Its latencies are log-normal, with a p99 of four times the median."""
    count = rate * seconds
    shares = {bound: _NORMAL.cdf(math.log(min(bound, 1e9) / median_ms) / 0.6) for bound in BOUNDS_MS}
    buckets = {f"{bound:g}": round(count * share) for bound, share in shares.items()}
    return Tally(seconds, Growth(count, errors, buckets), 0.0007 * rate * cpu_ms, 0.0003 * rate * cpu_ms)


def checked(asked, usual=None, **traffic):
    return Check(asked.source, Traffic(usual or tally(), asked.source.watched, **traffic))


@dataclass(frozen=True)
class Effect:
    # These are factors: of the CPU time for a request at equal load, of the host's traffic, and of its latency.
    cpu: float = 1
    share: float = 1
    latency: float = 1
    # Of the requests.
    failing: float = 0


@dataclass
class World:
    """The spreads are standard deviations of logarithms."""

    dice: random.Random
    # By step, or by canary and step.
    effects: dict = field(default_factory=dict)
    rate_spread: float = 0.2
    mix_spread: float = 0.15
    # Of one host in a period of five seconds. Half of its variance lasts, as a busy neighbour does.
    noise: float = 0.04
    # Of CPU time for each request against the load.
    slope: float = -0.45
    # By what power the balancer sends more to a host that is faster.
    favour: float = 0
    # By so much, a job on one host raises its CPU time for half of the time. Its cycle is two rounds of flips.
    recurring: float = 0
    # The chance that a host stalls in a period.
    stalls: float = 0
    now: float = 0
    # Gets each period as the source has read it, and returns it.
    spoil: object = None
    _levels: dict = field(default_factory=dict)

    def period(self, slot, on, seconds):
        """`on` has each canary's steps."""
        self.now += seconds
        rate = RATE * math.exp(self.rate_spread * self._wandering("rate", seconds))
        mix = math.exp(self.mix_spread * self._wandering("mix", seconds))
        effects = {
            name: [self.effects.get((name, one), self.effects.get(one, Effect())) for one in on[name]] for name in on
        }
        costs = {name: self._cost(name, seconds) * math.prod(one.cpu for one in effects[name]) for name in on}
        weights = {name: costs[name] ** -self.favour * math.prod(one.share for one in effects[name]) for name in on}
        tallies = {}
        for name, its in effects.items():
            expected = rate * weights[name] / fmean(weights.values()) * seconds
            own = max(self.dice.gauss(expected, math.sqrt(expected)), 1) / seconds
            median = 5 * mix * math.prod(one.latency for one in its) * self.dice.lognormvariate(0, 0.1)
            median *= 1 + (self.dice.random() < self.stalls) * self.dice.paretovariate(3) / 2
            errors = round(own * seconds * sum(one.failing for one in its))
            tallies[name] = tally(own, mix * costs[name] * (own / RATE) ** self.slope, seconds, errors, median)
        period = Period(slot.round, slot.half, slot.changed, tallies)
        return self.spoil(period) if self.spoil else period

    def _cost(self, name, seconds):
        own = self._wandering(name, seconds) + self.dice.gauss(0, math.sqrt(5 / seconds))
        has_job = name == "web1" and self.now % 32 < 16
        return math.exp(self.noise * own / math.sqrt(2)) * (1 + self.recurring * has_job)

    def _wandering(self, what, seconds):
        """It forgets its level in 20 seconds."""
        kept, level = math.exp(-seconds / 20), self._levels.get(what, self.dice.gauss(0, 1))
        self._levels[what] = kept * level + self.dice.gauss(0, math.sqrt(1 - kept**2))
        return self._levels[what]

    def serve(self, window, on):
        """In place of a window's calls."""
        self.now += 3
        if not isinstance(window, Periods):
            self.now += window.wait
            window.problem, window.flips = "", Flips(FlipCost(), {}, "", "", "") if window.switch else None
            return window
        timetable = window.timetable
        for slot in timetable.slots:
            self.now += timetable.pace.settle
            period = self.period(slot, on(slot), timetable.pace.seconds - timetable.pace.settle)
            window.periods.append(timetable.watch.take(period))
            window.failure = timetable.watch.stuck
            if window.failure or window.periods[-1].harm:
                break
        return window


def names(count):
    return [f"web{number}" for number in range(1, count + 1)]


@functools.cache
def planned(steps, count, **variables):
    """seccomp restarts the service, and the hosts can flip netfilter and network_path."""
    given = Variables(VARIABLES | {"hotpath_steps": steps} | variables)
    asked = {name: Asked.read(name, given) for name in names(count)}
    target = ModelTarget(ModelHost(seccomp=RESTARTS))
    assessed = {name: assess(target, one, checked(one)) for name, one in asked.items()}
    return asked, session.opening(None, assessed, tunings.NOW, "a seed")[0]


def simulate(world, steps="netfilter", count=4, log=None, **variables):
    """Without any host, for thousands of tunings. `log` gets the events."""
    asked, results = planned(steps, count, **variables)
    log = [] if log is None else log
    log.append(replace(results.log[0], seed=str(world.dice.random())))
    standing = type(results.standing).of(log)

    def take(*events):
        log.extend(events)
        for event in events:
            standing.take(event)

    while not standing.finished:
        taken = len(log)
        for name in standing.canaries:
            while isinstance(action := scheduler.next_action(standing, name), Move):
                world.now += 10 if action.repeat else 3
                take(Moving(name, action.steps), Moved(name, action.to, action.for_step))
            if action:
                take(*[Moving(name, action.flipped)] * bool(action.flipped))
                window = world.serve(action.window(asked[name], ""), functools.partial(in_force, standing, action))
                take(*action.events(asked[name], window, world.now))
        log += session.between_rounds(standing, list(standing.canaries), tunings.NOW)
        if len(log) == taken:
            assert standing.failures, "it would never end"
            break
    return standing


def in_force(standing, action, slot):
    assert isinstance(action, Cross)
    flipped = action.design.added if action.design.is_flipped else ()
    on = {name: (*one.on, *flipped * (name in slot.changed)) for name, one in standing.canaries.items()}
    assert sorted(name for name in on if on[name] == action.design.sides["after"]) == slot.changed
    return on


def many(number, effect, steps="netfilter", count=4, variables=None, **world):
    dice = random.Random(f"{effect} {steps} {count} {world}")
    for dummy in range(number):
        yield simulate(World(dice, {steps.split(",")[0]: effect}, **world), steps, count, **variables or {})


def share_kept(standings):
    return fmean(bool(one.kept("web1")) for one in standings)


def bias_of(standings, truth):
    """Of the announced gains, with its standard error, and the share of their intervals that hold the truth."""
    gains = [one.total_of("web1").gain_percent for one in standings if one.kept("web1")]
    misses = [gain.estimate - truth for gain in gains]
    return fmean(misses), stdev(misses) / math.sqrt(len(gains)), fmean(one.low <= truth <= one.high for one in gains)
