"""A Prometheus server, which the controller asks. So its token never reaches a host."""

from __future__ import annotations

import hashlib
import itertools
import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode, urlsplit

from ....module_utils._core.errors import HostError, Refusal, listed
from ....module_utils._measure.counters.catalogue import Catalogue, is_of_requests
from ....module_utils._measure.counters.fetching import Address, Connection
from ....module_utils._measure.counters.growth import Growth, Metrics, variable_of
from ....module_utils._measure.counters.page import Series
from ....module_utils._measure.counters.selector import NAME, Matcher, Selector
from .. import clock
from ..traffic import LEAST_RATE, Tally, Traffic
from . import scrapes
from .scrapes import Samples
from .track import Mark

# For the check. It holds two samples even where they are minutes apart.
_LOOK_BACK_SECONDS = 300
_RECENT_SCRAPES = 5
_MOST_NAMES = 30


@dataclass(frozen=True)
class Prometheus:
    address: Address
    headers: dict[str, str] = field(repr=False)

    def clock(self) -> clock.Clock:
        return clock.read(lambda _: str(self._now()), readings=2)

    def marks(self, metrics: Metrics, since: float, interval: float) -> list[Mark]:
        """Times are by the server's clock."""
        return scrapes.marks(self._samples(metrics, since), metrics, interval)

    def check(self, typed: Mapping[str, str], watched: list[str]) -> Traffic:
        if not typed["requests"]:
            raise self._catalogue().asking([Matcher("instance", "=", "HOST:PORT")])
        metrics, now = Metrics.of(typed), self._now()
        for role, one in metrics.named.items():
            self._require_of_one_host(role, one, metrics)
        samples = self._samples(Metrics(metrics.requests), now - _LOOK_BACK_SECONDS)
        if not (interval := scrapes.interval_of(samples)):
            raise Refusal(f"Prometheus has under two samples of {metrics.requests} from the last five minutes.")
        if (usual := Tally.total(self._recent(metrics, interval))).rate < LEAST_RATE:
            # A resumed tuning may just have undrained the host.
            time.sleep(scrapes.STALE * interval)
            usual = self._recent(metrics, interval)[-1]
        counted = hashlib.sha256(repr(sorted(samples)).encode()).hexdigest()[:16]
        return Traffic(usual, watched, counted, interval)

    def _recent(self, metrics: Metrics, interval: float) -> list[Tally]:
        """From each scrape to the next."""
        now = self._now()
        marks = self.marks(metrics, now - (_RECENT_SCRAPES + scrapes.STALE) * interval, interval)
        if len(marks) < 2 or now - marks[-1][0] > scrapes.STALE * interval:
            raise Refusal(f"{metrics.requests} is stale: Prometheus no longer scrapes it. See its page of targets.")
        # A resumed tuning may just have restarted the service.
        sound = [Tally(end - begin, one) for (begin, dummy), (end, one) in itertools.pairwise(marks) if not one.problem]
        if 2 * len(sound) < len(marks):
            raise Refusal(Growth.total(growth for dummy, growth in marks).problem)
        return sound

    def _require_of_one_host(self, role: str, selector: Selector, metrics: Metrics) -> None:
        told = f"{variable_of(role)} is {selector}"
        if not (found := list(self._series(selector))):
            named = [series for one in metrics.named.values() for series in self._series(Selector(one.name))]
            self._catalogue(*named).require(metrics)
            # A slip in the host's name would pass for a host without errors.
            own = tuple(one for one in selector.matchers if one.label in ("instance", "job"))
            if own and not any(self._series(Selector("up", own))):
                raise Refusal(f"{told}, and Prometheus has no such instance or job.")
        hosts = sorted({re.sub(r":\d+$", "", dict(series.labels).get("instance", "")) for series in found})
        if hosts[1:]:
            raise Refusal(
                f"{told}, which counts on several hosts: {listed(hosts)}. Select this host alone, with the label "
                "instance."
            )

    def _catalogue(self, *more: Series) -> Catalogue:
        names = list(filter(is_of_requests, self._ask(f"label/{NAME}/values")))[:_MOST_NAMES]
        # One series of each shows its labels, however large the fleet is.
        found = (self._query(f"topk(1, {Selector(name)})") for name in names)
        return Catalogue([*more, *(_series_of(one) for its in found for one in its)])

    def _series(self, selector: Selector) -> Iterator[Series]:
        return map(_series_of, self._query(str(selector)))

    def _samples(self, metrics: Metrics, since: float) -> Samples:
        """All at one moment, or a scrape between two queries would look like a missing series."""
        span = f"[{max(round(1000 * ((now := self._now()) - since)), 1)}ms]"
        found = (one for each in metrics.named.values() for one in self._query(f"{each}{span}", now))
        # A native histogram has no such values.
        return {_series_of(one): [(at, float(n)) for at, n in one["values"]] for one in found if "values" in one}

    def _now(self) -> float:
        return float(self._ask("query", query="time()")["result"][0])

    def _query(self, query: str, at: float | None = None) -> list[dict[str, Any]]:
        return list(self._ask("query", query=query, **({"time": str(at)} if at else {}))["result"])

    def _ask(self, endpoint: str, **parameters: str) -> Any:
        base = urlsplit(self.address.url)
        path = f"{base.path.rstrip('/').removesuffix('/api/v1')}/api/v1/{endpoint}"
        url = base._replace(path=path, query="&".join(filter(None, (base.query, urlencode(parameters))))).geturl()
        try:
            status, text = Connection(self.address._replace(url=url)).get(
                {"Accept": "application/json", **self.headers}
            )
        except HostError as error:
            raise HostError(f"Prometheus could not be asked from the controller. {error}") from error
        if status in (401, 403):
            raise HostError(f"Prometheus answered with status {status}. Check hotpath_prometheus_headers.")
        try:
            answer = json.loads(text)
            if answer["status"] == "success" and not answer.get("warnings"):
                return answer["data"]
            # With a warning, the data may be only a part.
            said = answer.get("error") or "; ".join(answer["warnings"])
        except (ValueError, LookupError, TypeError):
            said = "that is no answer of its API. Check hotpath_prometheus_url"
        for secret in self.headers.values():
            said = str(said).replace(secret.split()[-1], "...")
        raise HostError(f"Prometheus answered with status {status}: {said[:300]}.")


def _series_of(found: Mapping[str, Any]) -> Series:
    labels = dict(found["metric"])
    return Series(labels.pop(NAME, ""), tuple(sorted(labels.items())))
