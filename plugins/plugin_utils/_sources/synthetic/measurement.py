"""The window of a load: the answers of all clients, and the server's counters, as one result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....module_utils._core.cpu_time import Use
from ....module_utils._measure.load import counters, histogram
from ....module_utils._measure.load.run import InvalidRun
from ..._codec import decode, plain
from ..._input.variables import names_of
from ..clock import Clock
from ..figures import Answer, Figures, ServerCpu
from ..source import SetUp
from . import recorder
from .sending import Sending
from .set_up import affecting_figures, set_up_of

# A client that runs alone for a while gets the whole server, which would inflate the sum.
_LEAST_OVERLAP = 0.9
_LEAST_PROFILED = 0.5
_SATURATED = 0.85
_LEAST_KERNEL_PERCENT = 5
_MOST_UNITS = 5
# In bytes, with its share of a packet's headers.
_SMALLEST_ANSWER = 40
_TIMING = "Raise benchmark_start_delay."
LOAD_ON_SERVER = "load_on_server"
ON_THE_SERVER = (
    "The load ran on the server itself. It competed for the CPU, gained from each step too, and went over loopback, "
    "which most firewalls accept early. Set benchmark_clients."
)
LITTLE_KERNEL_TIME = (
    f"The server spent under {_LEAST_KERNEL_PERCENT}% of its busy time in the kernel, so no step is likely to pay off."
)
# A beginning and an end, by the controller's clock.
_Span = tuple[float, float]


class Measurement(Sending):
    def require_answers(self) -> None:
        if len(self.readings) == 2:
            counters.require_room(self.readings[0], self.readings[1], self.settings.server)
        if self.problems:
            raise InvalidRun(" ".join(dict.fromkeys(self.problems)))

    def figures(self) -> Figures:
        self.require_answers()
        server, sent = self.settings.server, self.sent
        spans = [self._span(sender, answer) for sender, answer in sent.items()]
        if (overlap := _overlap(spans)) < _LEAST_OVERLAP:
            raise InvalidRun(f"The run is invalid: the clients ran together for only {overlap:.0%} of it. {_TIMING}")
        # Not the median of the runs: the CPU time is that of them all.
        served = sum(sum(run["requests"] for run in one["runs"]) / one["seconds"] for one in sent.values())
        counts = (sum(run[count] for one in sent.values() for run in one["runs"]) for count in ("requests", "failed"))
        latencies = histogram.read(*(one["latency_histogram"] for one in sent.values()))
        found = Figures.of(served, self._use(spans), latencies, *counts)
        busy_clients = [name for name, one in sent.items() if _saturated(one, shared=name == server)]
        troubles = [f"the load tool on {name} was short of CPU" for name in busy_clients]
        first = next(iter(sent.values()))
        return replace(
            found,
            requests_per_second=round(sum(one["requests_per_second"] for one in sent.values()), 2),
            warnings=_warnings(busy_clients, found.server_cpu, server in sent),
            answers=[decode(Answer, one) for one in first.get("answers", [])],
            bytes_per_answer=first.get("bytes_per_answer"),
            surroundings=replace(found.surroundings, units=_busiest_units(self.readings), troubles=troubles),
        )

    def require_crossing(self, devices: Sequence[str], variable: str) -> None:
        """The devices must have sent at least half of what the clients got."""
        before, after = (sum(one.sent_bytes.get(name, 0) for name in devices) for one in self.readings)
        received = sum(
            run["requests"] * (answer.get("bytes_per_answer") or _SMALLEST_ANSWER)
            for answer in self.sent.values()
            for run in answer["runs"]
        )
        if 2 * (after - before) < received:
            raise InvalidRun(
                f"The load does not cross {', '.join(devices)}: the clients got {received:,.0f} bytes, and "
                f"{after - before:,} left through there. Send it to an address on that device, or name the device "
                f"that it does cross in {variable}."
            )

    def profile(self) -> dict[str, Any] | None:
        self.figures()
        if self.profiled is None or "problem" in self.profiled:
            return self.profiled
        perf, load = self._span(self.settings.server, self.profiled), self._span(*next(iter(self.sent.items())))
        if _overlap([perf, load]) < _LEAST_PROFILED:
            told = f"perf and the load did not run at the same time: they began {abs(perf[0] - load[0]):.0f} s apart."
            return {"problem": f"{told} {_TIMING}"}
        return {key: self.profiled[key] for key in ("samples", "shares_percent", "stacks", "blind_spots")}

    def load(self) -> dict[str, Any]:
        self.require_answers()
        return affecting_figures(self._load())

    def set_up(self) -> SetUp:
        return set_up_of(self.load())

    def missing(self) -> list[str]:
        return [answer["installed"] for answer in self.sent.values() if answer["installed"]]

    def objections(self, boot_id: str, decides: bool, devices: Mapping[str, Sequence[str]]) -> Iterator[str]:
        is_on_the_server = self.settings.server in self.settings.senders
        for step, names in devices.items() if is_on_the_server else ():
            yield (
                f"The step {step} changes how {', '.join(names)} handles packets, and load that the server "
                "sends to itself does not cross that device. Name other hosts in benchmark_clients."
            )
        if not decides or LOAD_ON_SERVER in names_of(self.settings.arguments["accept"]):
            return
        # A client may be the server under another name, or a container on it.
        aliases = [name for name, answer in self.sent.items() if answer["boot_id"] == boot_id]
        if is_on_the_server or aliases:
            which = "The server" if is_on_the_server else f"{aliases[0]} is this same machine, so it"
            yield (
                f"{which} would send the load to itself. The load tool then gains from each step too, and loopback "
                "skips most of the firewall, so the result cannot decide what to keep. Name another host in "
                "benchmark_clients, or set hotpath_keep=none to only measure. To decide by it all the same, add "
                f"{LOAD_ON_SERVER} to hotpath_accept, or to benchmark_accept if that is set."
            )

    def published(self, check_mode: bool) -> dict[str, Any]:
        """The fact benchmark_result."""
        try:
            if check_mode:
                self.require_answers()
                return {"requests_per_second": None, "latency_ms": None, "load": self._load(), "warnings": []}
            figures = plain(self.figures())
        except InvalidRun as error:
            return {"problem": str(error)}
        # Only tune has a use for these.
        del figures["latency_histogram"], figures["surroundings"]
        for answer in figures["answers"]:
            del answer["content"]
        runs = [{"client": sender, **run} for sender, answer in self.sent.items() for run in answer["runs"]]
        return {**figures, "runs": runs, "load": self._load(), "profile": self.profile()}

    def _load(self) -> dict[str, Any]:
        """The settings, without their secrets."""
        tools = {sender: answer["tool"] for sender, answer in self.sent.items()}
        return {
            **next(iter(self.sent.values()))["load"],
            "senders": tools,
            "on_the_server": self.settings.server in tools,
        }

    def _span(self, host: str, answer: Mapping[str, Any]) -> _Span:
        begin = answer["started_at"] - self.clocks.get(host, Clock()).ahead
        return begin, begin + answer["seconds"]

    def _use(self, spans: Sequence[_Span]) -> Use:
        """The server's, while all clients sent load."""
        server = self.settings.server
        if own := self.sent.get(server):
            tool, host, seconds = own["tool_usage"], own["host_usage"], own["seconds"]
            busy = Use(host["user_seconds"] / seconds, host["kernel_seconds"] / seconds)
            return without_tool(busy, tool, _busy_seconds(tool) / seconds)
        ahead = self.clocks.get(server, Clock()).ahead
        begin, end = max(one for one, dummy in spans) + ahead, min(one for dummy, one in spans) + ahead
        doubt = min(2 * max((one.doubt for one in self.clocks.values()), default=0), (end - begin) / 4)
        if (recorded := recorder.use_within(self.cpu, begin + doubt, end - doubt)) is None:
            raise InvalidRun(
                f"The run is invalid: the CPU time of {server} could not be read while the load ran. "
                "Check that it has room in /tmp, or lengthen benchmark_duration."
            )
        return recorded


def without_tool(use: Use, tool: Mapping[str, float], tool_cpus: float) -> Use:
    """Where the server sends its own load."""
    in_kernel = tool["kernel_seconds"] / (_busy_seconds(tool) or 1)
    return replace(use, user=use.user - tool_cpus * (1 - in_kernel), kernel=use.kernel - tool_cpus * in_kernel)


def _overlap(spans: Sequence[_Span]) -> float:
    """The share of the longest during which all ran."""
    together = min(end for dummy, end in spans) - max(begin for begin, dummy in spans)
    return max(together / max(end - begin for begin, end in spans), 0)


def _busiest_units(readings: Sequence[counters.Counters]) -> dict[str, float]:
    if len(readings) != 2:
        return {}
    before, after = readings
    seconds = after.cpu.at - before.cpu.at
    used = {unit: (now - before.unit_seconds.get(unit, 0)) / seconds for unit, now in after.unit_seconds.items()}
    busiest = sorted(used, key=used.__getitem__, reverse=True)[:_MOST_UNITS]
    return {unit: round(used[unit], 2) for unit in busiest if used[unit] >= 0.01}


def _warnings(busy_clients: Sequence[str], cpu: ServerCpu, is_on_the_server: bool) -> list[str]:
    return [
        *([ON_THE_SERVER] if is_on_the_server else []),
        *(
            f"The load tool on {name} was short of CPU, so the figures may be its limit and not the server's. "
            "Raise benchmark_threads, or add to benchmark_clients."
            for name in busy_clients
        ),
        *([LITTLE_KERNEL_TIME] if cpu.kernel_percent < _LEAST_KERNEL_PERCENT else []),
    ]


def _saturated(sent: Mapping[str, Any], shared: bool) -> bool:
    tool, busy = sent["tool_usage"], _busy_seconds(sent["host_usage"])
    if _busy_seconds(tool) >= _SATURATED * tool["threads"] * sent["seconds"]:
        return True
    return not shared and busy > _SATURATED * (busy + sent["host_usage"]["idle_seconds"])


def _busy_seconds(usage: Mapping[str, float]) -> float:
    return usage["user_seconds"] + usage["kernel_seconds"]
