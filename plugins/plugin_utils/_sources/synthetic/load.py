"""The source that sends a load of its own: from clients, or from the server itself."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ....module_utils._core.errors import Refusal
from ....module_utils._measure.load.run import InvalidRun
from ..._input.declared import Objective
from ..._input.variables import names_of
from ..figures import Figures, Glimpse, Pair
from ..source import Checked, Demands, Flipping, Purpose, SetUp
from . import figures
from .alternation import SlicedMeasurement
from .calls import LoadSettings
from .flips import Flips
from .measurement import Measurement
from .slices import Pace

LOAD_ON_SERVER = "load_on_server"
# In bytes, with its share of a packet's headers.
_SMALLEST_ANSWER = 40


@dataclass(frozen=True)
class SyntheticLoad:
    settings: LoadSettings

    @property
    def can_slice(self) -> bool:
        return not self.settings.arguments["command"]

    def require_showing(self, objective: Objective) -> None:
        if self.settings.arguments["command"]:
            return
        if objective == "latency" and not self.settings.arguments["rate"]:
            raise Refusal(
                "hotpath_objective is latency, which needs a fixed rate: under full load, latency only shows the "
                "queue. Set benchmark_rate to the requests a second that a server usually gets."
            )
        if objective == "throughput" and self.settings.arguments["rate"]:
            raise Refusal(
                "benchmark_rate fixes the throughput, so no step could raise it. "
                "Set hotpath_objective to cpu or latency, or unset benchmark_rate."
            )

    def window(self, purpose: Purpose) -> Measurement:
        return Measurement(self.settings, self.settings.calls(purpose))

    def sliced_window(self, flipping: Flipping) -> Measurement:
        settings, url = self.settings, urlsplit(self.settings.arguments["url"].strip())
        connections = settings.arguments["connections"] * len(settings.senders)
        pace = Pace.of(flipping.samples, connections, tls=url.scheme == "https")
        flips = Flips(flipping.switch, flipping.parameters, pace, flipping.seconds, flipping.lot)
        return SlicedMeasurement(settings, settings.calls("slices"), flips=flips)

    def checked(self, window: Measurement, demands: Demands) -> Checked:
        return Checked(
            SetUp({}, "", 0) if window.problem else set_up_of(figures.load_of(window)),
            [*filter(None, [window.problem]), *self._objections(window, demands)],
            [answer["installed"] for answer in window.sent.values() if answer["installed"]],
        )

    def require_installed(self, window: Measurement) -> None:
        window.require_answers()

    def figures(self, window: Measurement) -> Figures:
        return figures.figures_of(window)

    def require_crossing(self, window: Measurement, devices: Sequence[str], variable: str) -> None:
        """The devices must have sent at least half of what the clients got."""
        before, after = (sum(one.sent_bytes.get(name, 0) for name in devices) for one in window.readings)
        received = sum(
            run["requests"] * (answer.get("bytes_per_answer") or _SMALLEST_ANSWER)
            for answer in window.sent.values()
            for run in answer["runs"]
        )
        if 2 * (after - before) < received:
            raise InvalidRun(
                f"The load does not cross {', '.join(devices)}: the clients got {received:,.0f} bytes, and "
                f"{after - before:,} left through there. Send it to an address on that device, or name the device "
                f"that it does cross in {variable}."
            )

    def profile(self, window: Measurement) -> dict[str, Any]:
        self.figures(window)
        return figures.profile_of(window) or {}

    def slices(self, window: Measurement) -> tuple[list[Pair], list[Glimpse]]:
        assert isinstance(window, SlicedMeasurement)
        return window.pairs(), list(window.glimpses())

    def _objections(self, window: Measurement, demands: Demands) -> Iterator[str]:
        is_on_the_server = self.settings.server in self.settings.senders
        for step, devices in demands.devices.items() if is_on_the_server else ():
            yield (
                f"The step {step} changes how {', '.join(devices)} handles packets, and load that the server "
                "sends to itself does not cross that device. Name other hosts in benchmark_clients."
            )
        if not demands.decides or LOAD_ON_SERVER in names_of(self.settings.arguments["accept"]):
            return
        # A client may be the server under another name, or a container on it.
        aliases = [name for name, answer in window.sent.items() if answer["boot_id"] == demands.boot_id]
        if is_on_the_server or aliases:
            which = "The server" if is_on_the_server else f"{aliases[0]} is this same machine, so it"
            yield (
                f"{which} would send the load to itself. The load tool then gains from each step too, and loopback "
                "skips most of the firewall, so the result cannot decide what to keep. Name another host in "
                "benchmark_clients, or set hotpath_keep=none to only measure. To decide by it all the same, add "
                f"{LOAD_ON_SERVER} to hotpath_accept, or to benchmark_accept if that is set."
            )


def set_up_of(load: Mapping[str, Any]) -> SetUp:
    """Servers of one kind may differ in the URL's host and port, and in the names of their clients."""
    settings = {name: value for name, value in sorted(load.items()) if name != "startup_timeout"}
    url, tools = urlsplit(load["url"])._replace(netloc="").geturl(), sorted(load["senders"].values())
    kind = hashlib.sha256(repr({**settings, "url": url, "senders": tools}).encode()).hexdigest()[:16]
    return SetUp(settings, kind, load["warmup"] + load["runs"] * load["duration"])
