"""Which source a server's variables ask for."""

from __future__ import annotations

from .._input.variables import Variables
from .live.counters import LiveCounters
from .source import Source
from .synthetic.load import SyntheticLoad


def source_for(server: str, variables: Variables) -> Source:
    if variables["hotpath_traffic"] == "live":
        return LiveCounters.read(server, variables)
    return SyntheticLoad.read(server, variables)
