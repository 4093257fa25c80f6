"""The forecast in inspect's JSON, and from there in a tuning's plan."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._codec import decode, plain
from .changes import Change
from .fleet import Forecast, ranked

FILE = "forecast.json"


@dataclass(frozen=True)
class Foreseen:
    at: str
    changes: list[Change]


def entries(forecast: Forecast) -> list[dict[str, Any]]:
    return [
        {"low_percent": _rounded(saving.low), "high_percent": _rounded(saving.high), **plain(change)}
        for change, saving in ranked(forecast.changes)
    ]


def of_host(folder: Path, host: str) -> Foreseen | None:
    """A tuning needs no forecast, so one that cannot be read is none."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads((folder / FILE).read_bytes())
        found = decode(Foreseen, {"at": stored["at"], "changes": stored["hosts"][host]["forecast"]})
        possible = [replace(one, gives_up=[], exposes=[]) for one in found.changes if not one.is_unread]
        return replace(found, changes=possible) if possible else None
    return None


def _rounded(percent: float | None) -> float | None:
    return None if percent is None else round(percent, 1)
