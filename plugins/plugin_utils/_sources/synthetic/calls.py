"""The load's settings, and the remote calls that one measurement takes, in order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from ....module_utils._core.errors import Refusal, listed
from ....module_utils._measure.load.options import OF_THE_ROLE, OPTIONS
from ..._input.declared import VARIABLES
from ..._input.variables import Variables, items_of, module_arguments
from ..source import Purpose

Kind = Literal[
    "check", "install", "warm up", "clock", "load",
    "start counters", "start flips", "start perf", "start load",
    "collect counters", "collect flips", "collect perf", "collect load",
]  # fmt: skip
Read = TypeVar("Read", bound="LoadSettings")


class Call(NamedTuple):
    kind: Kind
    host: str


@dataclass(frozen=True)
class LoadSettings:
    server: str
    clients: list[str]
    # Those of http_benchmark, which hold secrets.
    arguments: dict[str, Any] = field(repr=False)
    start_delay: float = VARIABLES["benchmark_start_delay"].default

    @classmethod
    def read(cls: type[Read], server: str, variables: Variables) -> Read:
        given = {option: variables.value(f"benchmark_{option}") for option in OF_THE_ROLE}
        if not given["url"] and not given["command"]:
            has_counters = variables["hotpath_metrics_url"] or variables["hotpath_prometheus_url"]
            instead = " To measure the traffic that the hosts have, set hotpath_traffic=live." if has_counters else ""
            raise Refusal(f"Name what to request in benchmark_url, such as http://192.0.2.1:8080/.{instead}")
        given["install"] = variables["hotpath_allow_install"]
        arguments = module_arguments("benchmark", OPTIONS, given)
        if arguments["runs"] < 1:
            raise Refusal("benchmark_runs must be at least 1.")
        clients = clients_of(variables.value("benchmark_clients"), variables.typed["groups"]["all"])
        if arguments["rate"]:
            arguments["rate"] /= len(clients) or 1
        return cls(server, clients, arguments, variables["benchmark_start_delay"])

    @property
    def senders(self) -> list[str]:
        return self.clients or [self.server]

    @property
    def seconds(self) -> int:
        return int(self.arguments["runs"] * self.arguments["duration"])

    def calls(self, purpose: Purpose | Literal["slices"]) -> list[Call]:
        if purpose == "check" or purpose == "install":
            return [Call(purpose, sender) for sender in self.senders]
        first, *others = self.senders
        if not self.clients and purpose == "sample":
            # The load's own call reads the server's counters.
            return [Call("load", first)]
        beside = [Call("start perf", self.server)] if purpose == "profile" else []
        beside += [Call("start load", other) for other in others]
        collect = [Call("collect perf" if call.kind == "start perf" else "collect load", call.host) for call in beside]
        # Calls that begin together cannot wait for a service that is starting, so a call before them does.
        warm_up = [Call("warm up", first)] if beside or purpose == "slices" else []
        loads = [*beside, Call("load", first), *collect]
        if purpose == "slices":
            clocks = [Call("clock", client) for client in self.clients]
            return [*warm_up, *clocks, Call("start flips", self.server), *loads, Call("collect flips", self.server)]
        return [*warm_up, Call("start counters", self.server), *loads, Call("collect counters", self.server)]


def clients_of(typed: object, inventory: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(filter(None, (name.strip(" \t[]'\"") for name in items_of(",".join(items_of(typed)))))))
    unknown = [name for name in names if name not in inventory and name != "localhost"]
    if unknown:
        raise Refusal(f"benchmark_clients names {listed(unknown)}, which is not a host in the inventory. Add it there.")
    return names
