"""Before a tuning: whether a host's counters can be read, and show enough traffic."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....module_utils._core import secrecy
from ....module_utils._core.errors import HotpathError, Refusal
from ....module_utils._measure.counters.growth import Growth
from ..._ansible.limits import answering
from ..._ansible.remote import Remote
from ..._codec import decode
from ..source import SetUp
from ..traffic import LEAST_RATE, Tally, Traffic
from .settings import CounterSettings

_PATIENCE_SECONDS = 180


@dataclass
class Check:
    settings: CounterSettings
    traffic: Traffic | None = None
    problem: str = "The counters were not checked."

    @property
    def calls(self) -> Sequence[tuple[str, str]]:
        return [("check", self.settings.server)]

    def make(self, number: int, remote: Remote) -> None:
        arguments, watched = self.settings.arguments, self.settings.watched
        try:
            if self.settings.prometheus:
                self.traffic = self.settings.prometheus.check(arguments["metrics"], watched)
                return
            with answering(_PATIENCE_SECONDS):
                found = remote.require(remote.module("_counters", arguments))
        except HotpathError as error:
            self.problem = str(error)
            return
        named = repr([arguments["url"], arguments["metrics"]["requests"]]).encode()
        # Too short to give a token away.
        counted = "" if secrecy.is_loopback(arguments["url"]) else hashlib.sha256(named).hexdigest()[:6]
        usual = Tally(found["seconds"], decode(Growth, found["growth"]))
        self.traffic = Traffic(usual, watched, counted, 0, found["read_seconds"], found["read_cpu_seconds"])

    def seconds(self, startup_allowed: float) -> float:
        return 0

    def load(self) -> dict[str, Any]:
        return {"counters": self.settings.origin, **self.settings.arguments["metrics"]}

    def set_up(self) -> SetUp:
        if self.traffic is None:
            raise Refusal(self.problem)
        settings = self.settings
        counter = settings.arguments["metrics"]["requests"] or "nginx's stub_status"
        told = f"its own live traffic, as {counter} on {settings.origin} counts it."
        kind = repr([settings.prometheus and settings.origin, settings.watched])
        return SetUp(kind, 0, f"{told} Guarded by: {', '.join(settings.watched)}.", self.traffic)

    def missing(self) -> list[str]:
        return []

    def objections(self, boot_id: str, decides: bool, devices: Mapping[str, Sequence[str]]) -> Iterator[str]:
        if self.traffic and self.traffic.usual.rate < LEAST_RATE:
            yield (
                f"Its counters show {self.traffic.usual.rate:.1f} requests a second, and live traffic needs at least "
                f"{LEAST_RATE}. Check that the balancer sends it requests and that the counters are not cached, or "
                "tune at a busier hour."
            )
        if not self.settings.arguments["metrics"]["errors"] and not self.settings.arguments["health_url"]:
            yield (
                "Nothing would show that a step makes requests fail, and failures are cheap, so they would look like "
                "a gain. Set hotpath_errors_metric, or else hotpath_health_url to a URL that does real work."
            )
