"""The format of results.json: a header, and the log."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....module_utils._core.errors import Refusal
from ..._codec import decode, plain
from ..._input.decision import version_of
from . import old_formats
from .model import Event
from .standing import Standing

VERSION = 3
AFRESH = (
    "run hotpath.linux.restore on its canaries, which undoes every switch there, then tune with -e hotpath_resume=false"
)
_EVENTS = {kind.__name__.lower(): kind for kind in Event.__subclasses__()}


@dataclass
class Results:
    # The canaries' journals name it with each change that it makes.
    tuning: str
    # The run that may write. It tells apart two that were given the same folder.
    run: str
    log: list[Event]

    @property
    def standing(self) -> Standing:
        return Standing.of(self.log)


def text_of(results: Results) -> str:
    log = [{"event": type(event).__name__.lower(), **plain(event)} for event in results.log]
    return laid_out({"version": VERSION, "tuning": results.tuning, "run": results.run, "log": log})


def as_given(stored: Mapping[str, Any]) -> str:
    """A file of an earlier version stays as it is."""
    return laid_out(stored) if stored["version"] == VERSION else json.dumps(stored, indent=1) + "\n"


def laid_out(stored: Mapping[str, Any]) -> str:
    """One event on each line."""
    events = ",\n".join(map(json.dumps, stored["log"]))
    header = json.dumps({key: value for key, value in stored.items() if key != "log"})
    return f'{header.removesuffix("}")}, "log": [\n{events}\n]}}\n'


def read(stored: Mapping[str, Any], name: str = "results.json") -> Results:
    try:
        stored = old_formats.upgraded(stored, version_of(stored, "results.json", VERSION))
        log = [decode(_EVENTS[event["event"]], event) for event in stored["log"]]
        results = Results(stored["tuning"], stored["run"], log)
        Standing.of(results.log)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(name, error) from error
    return results


def load(path: Path) -> Results:
    try:
        return read(json.loads(path.read_bytes()), str(path))
    except ValueError as error:
        raise _damaged(str(path), error) from error


def _damaged(name: str, error: Exception) -> Refusal:
    return Refusal(f"{name} is damaged ({error!r}). Move it away, or {AFRESH}.")
