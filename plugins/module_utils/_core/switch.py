"""What each switch supplies to the shared lifecycle."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Generic, TypeVar

from .host import Host
from .plan import Plan, Request
from .record import Record

Observed = TypeVar("Observed")
# The facts of a subject that could not be read.
UNKNOWN = {"summary": "unknown", "costs_time": None}


@dataclass(frozen=True)
class Switch(Generic[Observed]):
    # Of the module, the role and the journal file.
    name: str
    # The state that tune tries unless told another.
    fast_state: str
    # Reads the host and changes nothing.
    observe: Callable[[Host, Request, Record], Observed]
    # Pure. Raises Refusal.
    plan: Callable[[Observed, Request, Record], Plan]
    # Pure. The facts, among them `summary` (a few words) and `costs_time` (true, false or null).
    describe: Callable[[Observed], dict[str, Any]]
    # Whether a later request adds to the earlier ones, rather than taking their place.
    cumulative: bool = False
