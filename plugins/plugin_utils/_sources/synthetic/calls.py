"""The load's settings, and the remote calls that one measurement takes, in order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ....module_utils._core.errors import Refusal, listed
from ....module_utils._measure.load.options import OF_THE_ROLE, OPTIONS
from ..._input.declared import VARIABLES
from ..._input.variables import Variables, items_of, module_arguments
from ..source import Call, Purpose


class Kind:
    """Of a call. The values are the labels in Ansible's output."""

    CHECK, INSTALL, WARM_UP, CLOCK, LOAD = "check", "install", "warm up", "clock", "load"
    START_COUNTERS, COLLECT_COUNTERS = "start counters", "collect counters"
    START_FLIPS, COLLECT_FLIPS = "start flips", "collect flips"
    START_PERF, COLLECT_PERF = "start perf", "collect perf"
    START_LOAD, COLLECT_LOAD = "start load", "collect load"


@dataclass(frozen=True)
class LoadSettings:
    server: str
    clients: list[str]
    # Those of http_benchmark, which hold secrets.
    arguments: dict[str, Any] = field(repr=False)
    start_delay: float = VARIABLES["benchmark_start_delay"].default

    @classmethod
    def read(cls, server: str, variables: Variables) -> LoadSettings:
        given = {option: variables.value(f"benchmark_{option}") for option in OF_THE_ROLE}
        if not given["url"] and not given["command"]:
            raise Refusal("Name what to request in benchmark_url, such as http://192.0.2.1:8080/.")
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
        if purpose in (Kind.CHECK, Kind.INSTALL):
            return [Call(purpose, sender) for sender in self.senders]
        server, (first, *others) = self.server, self.senders
        calls = [Call(Kind.LOAD, first)]
        if not self.clients and purpose == "sample":
            # The load's own call reads the server's counters.
            return calls
        # Each is started before the first sender's load, and collected after it.
        beside = [(Kind.START_PERF, Kind.COLLECT_PERF, server)] * (purpose == "profile")
        beside += [(Kind.START_LOAD, Kind.COLLECT_LOAD, other) for other in others]
        calls = [*(Call(start, host) for start, _, host in beside), *calls, *(Call(*one[1:]) for one in beside)]
        # Calls that begin together cannot wait for a service that is starting, so a call before them does.
        warm_up = [Call(Kind.WARM_UP, first)] if beside or purpose == "slices" else []
        if purpose == "slices":
            clocks = [Call(Kind.CLOCK, client) for client in self.clients]
            return [*warm_up, *clocks, Call(Kind.START_FLIPS, server), *calls, Call(Kind.COLLECT_FLIPS, server)]
        return [*warm_up, Call(Kind.START_COUNTERS, server), *calls, Call(Kind.COLLECT_COUNTERS, server)]


def clients_of(typed: object, inventory: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(filter(None, (name.strip(" \t[]'\"") for name in items_of(",".join(items_of(typed)))))))
    unknown = [name for name in names if name not in inventory and name != "localhost"]
    if unknown:
        raise Refusal(f"benchmark_clients names {listed(unknown)}, which is not a host in the inventory. Add it there.")
    return names
