"""What each switch supplies to the shared lifecycle."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable, Generic, Mapping, Sequence, TypeVar

from .host import Host
from .plan import Plan, Request
from .record import Record

Observed = TypeVar("Observed")
# The facts of a subject that could not be read.
UNKNOWN = {"summary": "unknown", "costs_time": None}
# An option that is a list of names.
NAMES = {"type": "list", "elements": "str", "default": []}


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
    states: tuple[str, ...] = ("enabled", "disabled", "original")
    # Those that say which change is wanted, as in an argument spec.
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # The options to which a later request adds. The record holds their names under the same word.
    cumulative: tuple[str, ...] = ()
    # Options that say how a change is made, not which, so that neither the journal nor tune's decision holds them.
    procedure: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Raises Refusal where the procedure, as the module's parameters have it, cannot be followed on this host.
    check_procedure: Callable[[Host, Mapping[str, Any]], None] | None = None
    # The record of a change that is live, and that the host will revert unless it is confirmed.
    unconfirmed: Callable[[Host], Record | None] | None = None
    # Pure. Whether the journal's state is meant to protect the host, and that protection is gone.
    lost: Callable[[Observed, Record], bool] | None = None
    # Pure. Raises Refusal where the host shows a change of ours, though no journal says how to undo it.
    require_no_remains: Callable[[Observed], None] | None = None
    # Risks that are accepted for what a run finds. What comes up later in that run was not meant.
    spent_risks: tuple[str, ...] = ()

    @property
    def argument_spec(self) -> dict[str, Any]:
        state = {"type": "str", "required": True, "choices": list(self.states)}
        return {"state": state, **self.options, **self.procedure, "accept": NAMES}

    def request(self, parameters: Mapping[str, Any]) -> Request:
        options = {name: parameters[name] for name in (*self.options, "accept") if parameters[name]}
        return Request(parameters["state"], options)

    def unspent(self, risks: Sequence[str]) -> list[str]:
        return [name for name in risks if name.lower() not in self.spent_risks]

    def without_spent_risks(self, request: Request) -> Request:
        if "accept" not in request.options:
            return request
        return replace(request, options={**request.options, "accept": self.unspent(request.names("accept"))})
