"""Under live traffic, after each period: whether it counts, and whether the step must go at once. Pure.

A limit is set by the worst that a host without the step has shown lately, since all hosts have their bad moments.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from ..._sources.traffic import FEWEST_REQUESTS, Period, Tally
from .harm import MUCH_WORSE, more_failures

_REMEMBERED_PERIODS = 50
# Of a host's requests: so many more failures, or so many slow ones, need no second sign.
_GRAVE_FAILURES, _GRAVE_SLOWNESS = 0.01, 0.25
# Of its usual share of the traffic.
_DROPPED = 1 / 3
_VOID_IN_A_ROW, _VOID_IN_ALL = 3, 8


class _Sign(NamedTuple):
    host: str
    text: str
    is_grave: bool = False
    # The balancer may have dropped one host for a reason of its own.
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
        troubles |= dict.fromkeys(
            self._dropped(period, earlier), "It got hardly any traffic. The balancer may have dropped it."
        )
        signs = list(self._signs(period, earlier))
        before = list(self._signs(earlier[-1], earlier[:-1])) if signs and earlier else []
        self._periods.append(replace(period, troubles=troubles | period.troubles, harm=_harm_of(signs + before)))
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
        worst = max(one.figures.latency_ms["p99"] for one in self._controls(period, earlier))
        limit = worst * (1 + MUCH_WORSE / 100)
        for host, tally in _changed(period) if worst else ():
            if _is_clearly_over(slow := tally.slower_than(limit), tally.timed / 100):
                told = f"had a p99 latency of {tally.percentile_ms(99):,.1f} ms, against at most {worst:,.1f} ms"
                yield _Sign(host, f"{told} without it", slow >= _GRAVE_SLOWNESS * tally.timed)
        if (dropped := self._dropped(period, earlier)) and set(dropped) <= set(period.changed):
            yield from (_Sign(host, "lost nearly all of its traffic", needs_another_host=True) for host in dropped)

    def _failures(self, period: Period, earlier: Sequence[Period]) -> Iterator[_Sign]:
        worst = max(one.figures.failed_percent for one in self._controls(period, earlier)) / 100
        limit = worst + more_failures(100 * worst) / 100
        for host, tally in _changed(period):
            if _is_clearly_over(tally.counts.errors, limit * tally.counts.requests):
                told = f"failed {tally.failing:.1%} of its requests, against at most {worst:.1%} without it"
                yield _Sign(host, told, tally.failing >= worst + _GRAVE_FAILURES)
        if period.ailments.keys() <= set(period.changed):
            for host, fault in period.ailments.items():
                yield _Sign(host, f"failed its health check ({fault[0].lower()}{fault[1:].rstrip('.')})", True)

    def _controls(self, period: Period, earlier: Sequence[Period]) -> Iterator[Tally]:
        for one in (self._usual, *earlier[-_REMEMBERED_PERIODS:], period):
            yield from (tally for host, tally in one.tallies.items() if host not in one.changed)

    def _dropped(self, period: Period, earlier: Sequence[Period]) -> list[str]:
        known = [one.shares for one in (self._usual, *earlier[-_REMEMBERED_PERIODS:]) if one.counts]
        shares = period.shares
        return [host for host, share in shares.items() if share < _DROPPED * median(one[host] for one in known)]


def _changed(period: Period) -> Iterator[tuple[str, Tally]]:
    return ((host, tally) for host, tally in period.tallies.items() if host in period.changed)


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
