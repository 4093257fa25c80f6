"""By how much a service's counters grow from one reading to the next, wherever they were read. Pure."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Iterable, Mapping, NamedTuple

from . import selector
from .page import NGINX_REQUESTS, Series
from .selector import Selector

# Beside a page's counters, it shows a restart that they hide, or that another process has answered.
START_TIME = "process_start_time_seconds"
BUCKET = "_bucket"
RESET = "A counter went down. The service has restarted, or one of several workers answers with only its own counts."
_UNITS = {"milliseconds|millis|ms": 1.0, "microseconds|us": 0.001, "nanoseconds|ns": 1e-6}


class Metrics(NamedTuple):
    requests: Selector
    errors: Selector | None = None
    # Of its buckets.
    latency: Selector | None = None

    @classmethod
    def of(cls, typed: Mapping[str, str]) -> Metrics:
        """By the name of each field."""
        given = {role: selector.parse(typed[role], variable_of(role)) for role in cls._fields if typed.get(role)}
        if (latency := given.get("latency")) and not latency.name.endswith(BUCKET):
            given["latency"] = latency._replace(name=latency.name + BUCKET)
        return cls(**{"requests": Selector(NGINX_REQUESTS), **given})

    @property
    def named(self) -> dict[str, Selector]:
        return {role: one for role, one in self._asdict().items() if one}

    @property
    def milliseconds(self) -> float:
        """In a unit of the histogram. Prometheus' convention is seconds."""
        name = self.latency.name if self.latency else ""
        return next((size for words, size in _UNITS.items() if re.search(rf"[_.]({words}){BUCKET}$", name)), 1000.0)


@dataclass(frozen=True)
class Growth:
    requests: float = 0
    errors: float = 0
    # By upper bound in milliseconds, the requests that were no slower.
    buckets: dict[str, float] = field(default_factory=dict)
    # Why the counts must not be used.
    problem: str = ""

    @classmethod
    def total(cls, parts: Iterable[Growth]) -> Growth:
        every = list(parts)
        bounds = dict.fromkeys(bound for one in every for bound in one.buckets)
        return cls(
            sum(one.requests for one in every),
            sum(one.errors for one in every),
            {bound: sum(one.buckets.get(bound, 0) for one in every) for bound in bounds},
            next((one.problem for one in every if one.problem), ""),
        )


class Counters:
    """Follows each series by itself, since a sum could grow while one of its series starts again."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._last: dict[Series, float] | None = None
        self._seen: set[Series] = set()
        self._roles: dict[Series, list[str]] = {}

    def take(self, samples: Iterable[tuple[Series, float]]) -> Growth:
        now = {series: value for series, value in samples if series.name == START_TIME or self._roles_of(series)}
        last, self._last = now if self._last is None else self._last, now
        problem = self._problem(last, now)
        # After a restart, each series is new again.
        self._seen = {*now, *(() if problem == RESET else self._seen)}
        if problem:
            return Growth(problem=problem)
        counts = {"requests": 0.0, "errors": 0.0}
        buckets: dict[str, float] = {}
        for series, value in now.items():
            # A series appears with its first request.
            more = value - last.get(series, 0)
            for role in self._roles_of(series):
                into, key = (buckets, self._bound(series)) if role == "latency" else (counts, role)
                into[key] = into.get(key, 0) + more
        return Growth(counts["requests"], counts["errors"], buckets)

    def _problem(self, last: Mapping[Series, float], now: Mapping[Series, float]) -> str:
        if not any("requests" in self._roles_of(series) for series in now):
            return f"No series matches {self._metrics.requests}."
        if any(not math.isfinite(value) for value in (*now.values(), *last.values())):
            return "A counter is not a number."
        for series in now.keys() & last.keys():
            # A client library may work the start out anew, from a clock that drifts.
            if abs(now[series] - last[series]) > 2 if series.name == START_TIME else now[series] < last[series]:
                return RESET
        if unsteady := (last.keys() - now.keys()) | (now.keys() - last.keys()) & self._seen:
            return (
                f"A series of {min(unsteady).name} was missing from a reading. The service has restarted, or one of "
                "several workers answers with only its own counts."
            )
        return ""

    def _roles_of(self, series: Series) -> list[str]:
        if series not in self._roles:
            labels, named = dict(series.labels), self._metrics.named.items()
            self._roles[series] = [role for role, one in named if one.name == series.name and one.matches(labels)]
        return self._roles[series]

    def _bound(self, series: Series) -> str:
        try:
            return f"{float(dict(series.labels)['le']) * self._metrics.milliseconds:g}"
        except (KeyError, ValueError):
            return "inf"


def variable_of(role: str) -> str:
    return f"hotpath_{role}_metric"
