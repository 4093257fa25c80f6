"""Which source a server's variables ask for."""

from __future__ import annotations

from typing import Any

from .._input.variables import Variables
from .source import Source
from .synthetic.calls import LoadSettings
from .synthetic.load import SyntheticLoad


def source_for(server: str, variables: Variables) -> Source[Any]:
    return SyntheticLoad(LoadSettings.read(server, variables))
