"""Before a tuning: whether a host's page of metrics can be trusted, and what traffic it shows."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from typing import Any, Mapping

from ..._core.errors import HostError, Refusal
from . import page
from .catalogue import Catalogue
from .fetching import Address, Connection
from .growth import START_TIME, Counters, Growth, Metrics, variable_of

# A worker that waits on one connection leaves the next to another, whose counts then give it away.
_AT_ONCE = 3
_ROUNDS = 4
_ENOUGH_REQUESTS, _LEAST_SECONDS, _MOST_SECONDS = 100, 2, 8


def check(address: Address, typed: Mapping[str, str]) -> dict[str, Any]:
    try:
        metrics = _metrics_of(Connection(address).page(), typed)
        return _watch(address, metrics)
    except HostError as error:
        raise Refusal(f"hotpath_metrics_url cannot be used. {error}") from error


def _metrics_of(text: str, typed: Mapping[str, str]) -> Metrics:
    if page.is_stub_status(text):
        if named := [variable_of(role) for role, selector in typed.items() if selector]:
            raise Refusal(f"nginx's stub_status has only one counter, which is read anyway. Unset {', '.join(named)}.")
        return Metrics.of({})
    catalogue = Catalogue((series for series, dummy in page.samples(text)), page.types(text))
    if not typed["requests"]:
        raise catalogue.asking()
    catalogue.require(metrics := Metrics.of(typed))
    return metrics


def _watch(address: Address, metrics: Metrics) -> dict[str, Any]:
    counters, names = Counters(metrics), [START_TIME, *(one.name for one in metrics.named.values())]
    growths: list[Growth] = []
    moments, waits, cpu = [], [], time.process_time()

    def read(connection: Connection) -> None:
        asked = time.monotonic()
        growths.append(counters.take(page.samples(connection.page(), names)))
        if growths[-1].problem:
            raise HostError(f"{growths[-1].problem} The counts must be those of the whole host.")
        moments.append(time.monotonic())
        waits.append(moments[-1] - asked)

    for dummy in range(_ROUNDS):
        for connection in [Connection(address) for dummy in range(_AT_ONCE)]:
            read(connection)
    while (seconds := moments[-1] - moments[0]) < _MOST_SECONDS and (
        seconds < _LEAST_SECONDS or Growth.total(growths).requests < _ENOUGH_REQUESTS
    ):
        time.sleep(1)
        read(Connection(address))
    total = Growth.total(growths)
    return {
        "growth": asdict(replace(total, requests=max(total.requests - len(growths[1:]), 0))),
        "seconds": seconds,
        "read_seconds": sorted(waits)[len(waits) // 2],
        "read_cpu_seconds": (time.process_time() - cpu) / len(growths),
    }
