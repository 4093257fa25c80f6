"""Under live traffic, after each period: whether it counts, and whether the step must go at once. Pure.

All hosts have their bad moments, so a limit starts from the worst that a host without the step has shown lately.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from ..._sources.traffic import DROPPED, FEWEST_REQUESTS, LATE, Period, Tally
from .harm import MUCH_WORSE, more_failures

_REMEMBERED_PERIODS = 50
# Of a host's requests: so many more failures, or so many slow ones, need no second sign.
_GRAVE_FAILURES, _GRAVE_SLOWNESS = 0.05, 0.25
# An earlier bad moment counts only so far beyond the median, or it would turn the guard off.
_MOST_FAILURES, _MOST_SLOWNESS = 0.01, 3
# Of its usual share of the traffic.
_LEAST_SHARE = 1 / 3
_VOID_IN_A_ROW, _VOID_IN_ALL = 3, 8


class _Sign(NamedTuple):
    host: str
    text: str
    is_grave: bool = False
    # One host may lose its traffic, or its counters, for a reason of its own.
    needs_another_host: bool = False


class Guard:
    def __init__(self, usual: Mapping[str, Tally], earlier: Sequence[Period]) -> None:
        self._usual, self._periods = Period(0, 0, [], dict(usual)), list(earlier)

    def glance(self, so_far: Period) -> str:
        """A service that warms up is slow, so latency does not count."""
        return _harm_of(list(self._failures(so_far, self._periods)))

    def take(self, period: Period) -> Period:
        earlier = self._periods
        troubles = {host: f"Its health check failed. {fault}" for host, fault in period.ailments.items()}
        for host, tally in period.tallies.items():
            if tally.counts.requests < FEWEST_REQUESTS:
                troubles[host] = (
                    f"It had only {tally.counts.requests:,.0f} requests, and a period needs {FEWEST_REQUESTS}."
                )
        troubles |= dict.fromkeys(self._dropped(period, earlier), DROPPED)
        signs = list(self._signs(period, earlier))
        if signs and earlier:
            signs += self._signs(earlier[-1], earlier[:-1])
            # Where a period is repeated, no other host gets the step.
            if (earlier[-1].round, earlier[-1].half) == (period.round, period.half):
                signs = [one._replace(needs_another_host=False) for one in signs]
        self._periods.append(replace(period, troubles=troubles | period.troubles, harm=_harm_of(signs)))
        return self._periods[-1]

    @property
    def stuck(self) -> tuple[str, str] | None:
        void = [one for one in self._periods if one.troubles]
        if not void or self._periods[-1].harm or not self._periods[-1].troubles:
            return None
        host, cause = next(iter(void[-1].troubles.items()))
        if len(void) >= _VOID_IN_A_ROW and all(one.troubles for one in self._periods[-_VOID_IN_A_ROW:]):
            return host, f"{_VOID_IN_A_ROW} periods in a row were void. {cause}"
        if len(void) >= max(_VOID_IN_ALL, len(self._periods) / 2):
            return host, f"{len(void)} of {len(self._periods)} periods were void. {cause}"
        return None

    def _signs(self, period: Period, earlier: Sequence[Period]) -> Iterator[_Sign]:
        yield from self._failures(period, earlier)
        worst = self._worst(
            period, earlier, lambda one: one.figures.latency_ms["p99"], lambda p99: p99 * _MOST_SLOWNESS
        )
        limit = worst * (1 + MUCH_WORSE / 100)
        for host, tally in _changed(period) if worst else ():
            if _is_clearly_over(slow := tally.slower_than(limit), tally.timed / 100):
                told = f"had a p99 latency of {tally.percentile_ms(99):,.1f} ms, against at most {worst:,.1f} ms"
                yield _Sign(host, f"{told} without it", slow >= _GRAVE_SLOWNESS * tally.timed)
        # A step that hangs or kills the service may show in no other way.
        silent = {host: f"gave no counts ({_clause(why)})" for host, why in period.troubles.items() if why != LATE}
        silent |= dict.fromkeys(self._dropped(period, earlier), "lost most of its traffic")
        if all(host in period.tallies and host not in silent for host in self._usual.tallies.keys() - period.changed):
            yield from (_Sign(host, text, needs_another_host=True) for host, text in silent.items())

    def _failures(self, period: Period, earlier: Sequence[Period]) -> Iterator[_Sign]:
        worst = self._worst(period, earlier, lambda one: one.failing, lambda usual: usual + _MOST_FAILURES)
        limit = worst + more_failures(100 * worst) / 100
        for host, tally in _changed(period):
            if _is_clearly_over(tally.counts.errors, limit * tally.counts.requests):
                told = f"failed {tally.failing:.1%} of its requests, against at most {worst:.1%} without it"
                yield _Sign(host, told, tally.failing >= worst + _GRAVE_FAILURES)
        if period.ailments.keys() <= set(period.changed):
            for host, fault in period.ailments.items():
                yield _Sign(host, f"failed its health check ({_clause(fault)})", is_grave=len(period.changed) == 1)

    def _worst(
        self, period: Period, earlier: Sequence[Period], read: Callable[[Tally], float], most: Callable[[float], float]
    ) -> float:
        """Of the hosts without the step."""
        before = [read(tally) for one in earlier[-_REMEMBERED_PERIODS:] for tally in _controls(one)]
        before += map(read, self._usual.tallies.values())
        return max([min(max(before), most(median(before))), *map(read, _controls(period))])

    def _dropped(self, period: Period, earlier: Sequence[Period]) -> list[str]:
        known = [one.shares for one in (self._usual, *earlier[-_REMEMBERED_PERIODS:]) if one.counts]
        shares = period.shares
        return [host for host, share in shares.items() if share < _LEAST_SHARE * median(one[host] for one in known)]


def _changed(period: Period) -> Iterator[tuple[str, Tally]]:
    return ((host, tally) for host, tally in period.tallies.items() if host in period.changed)


def _controls(period: Period) -> Iterator[Tally]:
    sound = ((host, tally) for host, tally in period.tallies.items() if tally.counts.requests >= FEWEST_REQUESTS)
    return (tally for host, tally in sound if host not in period.changed)


def _clause(sentence: str) -> str:
    return f"{sentence[0].lower()}{sentence[1:].rstrip('.')}"


def _is_clearly_over(count: float, allowed: float) -> bool:
    """Chance alone gives so many about once in 100,000 times."""
    return count > allowed + 4 * math.sqrt(allowed) + 3


def _harm_of(signs: Sequence[_Sign]) -> str:
    """One sign that is grave, or two."""
    others = [one for one in signs if not one.needs_another_host]
    if not (any(one.is_grave for one in signs) or others[1:] or len({one.host for one in signs}) > 1):
        return ""
    first = max(signs, key=lambda one: one.is_grave)
    return f"With it, {first.host} {first.text}."
