"""Which source a server's variables ask for."""

from __future__ import annotations

from .._input.variables import Variables
from .source import Source
from .synthetic.load import SyntheticLoad


def source_for(server: str, variables: Variables) -> Source:
    return SyntheticLoad.read(server, variables)
