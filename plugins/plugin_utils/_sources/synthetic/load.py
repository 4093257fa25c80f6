"""The source that sends a load of its own: from clients, or from the server itself."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import urlsplit

from ....module_utils._core.errors import Refusal
from ..._input.declared import Objective
from ..._input.requests import Parameters
from ..figures import Figures
from ..source import Purpose, SlicedWindow
from .alternation import SlicedMeasurement
from .calls import LoadSettings
from .measurement import Measurement
from .slices import Pace


class SyntheticLoad(LoadSettings):
    def require_showing(self, objective: Objective) -> None:
        if self.arguments["command"]:
            return
        if objective == "latency" and not self.arguments["rate"]:
            raise Refusal(
                "hotpath_objective is latency, which needs a fixed rate: under full load, latency only shows the "
                "queue. Set benchmark_rate to the requests a second that a server usually gets."
            )
        if objective == "throughput" and self.arguments["rate"]:
            raise Refusal(
                "benchmark_rate fixes the throughput, so no step could raise it. "
                "Set hotpath_objective to cpu or latency, or unset benchmark_rate."
            )

    def check(self) -> Measurement:
        return self.window("check")

    def window(self, purpose: Purpose) -> Measurement:
        return Measurement(self, self.calls(purpose), load_seconds=self.seconds)

    def can_slice(self) -> bool:
        return not self.arguments["command"]

    def sliced(self, switch: str, request: Parameters, seconds: int, lot: str, seen: Sequence[Figures]) -> SlicedWindow:
        calls, is_tls = self.calls("slices"), urlsplit(self.arguments["url"].strip()).scheme == "https"
        pace = Pace.of(seen, self.arguments["connections"] * len(self.senders), is_tls)
        return SlicedMeasurement(self, calls, load_seconds=seconds, switch=switch, request=request, pace=pace, lot=lot)
