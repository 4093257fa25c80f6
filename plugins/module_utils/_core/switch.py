"""What each switch supplies to the shared lifecycle."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Callable, Generic, Mapping, NamedTuple, Sequence, TypeVar

from . import health_url
from .errors import Refusal
from .host import Host
from .plan import Plan, Request
from .record import Record

if TYPE_CHECKING:
    from .performer import Performer

Observed = TypeVar("Observed")
# The facts of a subject that could not be read.
UNKNOWN = {"summary": "unknown", "costs_time": None}
# An option that is a list of names.
NAMES = {"type": "list", "elements": "str", "default": []}
# For a protection that is on or off.
ENABLED_OR_ORIGINAL = ("enabled", "original")
# They say how a change is made, not which, so neither the journal nor tune's decision holds them.
TIMER_OPTIONS: dict[str, dict[str, Any]] = {
    "confirm_timeout": {"type": "int", "default": 120},
    "external_health_url": {"type": "str", "no_log": True},
    "health_url": {"type": "str", "no_log": True},
    "health_retries": {"type": "int", "default": 15},
    "health_validate_certs": {"type": "bool", "default": True},
}
# Of a switch with a timer. Only the controller sets them.
PRIVATE_OPTIONS = {"confirmation": {"type": "dict"}, "alternation": {"type": "dict"}}
_TIMEOUT_RANGE = (5, 3600)


class Trials(NamedTuple):
    """What the revert timer needs of a switch whose changes can cut the connection."""

    # What is changed, for messages: "firewall".
    subject: str
    # Reads the host, and gives the words that follow "the host has".
    in_force: Callable[[Host], str]
    # A function, so that only a call which changes something imports the class.
    performer: Callable[[], type[Performer]]


@dataclass(frozen=True)
class Switch(Generic[Observed]):
    # Of the module, the role and the journal file.
    name: str
    # The state that tune tries unless told another.
    fast_state: str
    # Reads the host and changes nothing.
    observe: Callable[[Host, Request, Record], Observed]
    # Pure. Raises Refusal. It imports the planner when called: the controller needs none, and a look only some.
    plan: Callable[[Observed, Request, Record], Plan]
    # Pure. The facts, among them `summary` (a few words) and `costs_time` (true, false or null).
    describe: Callable[[Observed], dict[str, Any]]
    states: tuple[str, ...] = ("enabled", "disabled", "original")
    # The states that take our change back, and the journal with it.
    undoing: tuple[str, ...] = ("original",)
    # Those that say which change is wanted, as in an argument spec.
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # The options to which a later request adds. The record holds their names under the same word.
    cumulative: tuple[str, ...] = ()
    # Lists of protections to keep. A decision adds to a host's own, and never replaces it.
    protective: tuple[str, ...] = ()
    # Lists that limit the change. Where a decision has none, a host's own holds.
    narrowing: tuple[str, ...] = ()
    timer: Trials | None = None
    # Whether its parts are protections that it removes, and not settings that it makes.
    weakens: bool = True
    # The return values that only this switch has, as they are where a plan sets none.
    returns: Mapping[str, Any] = field(default_factory=dict)
    # Why tune cannot measure it where nothing restarts or reboots, if that is so.
    if_nothing_restarts: str = ""
    # Pure. Where it costs time, the requests that could gain, the safest first. By default, that for fast_state.
    suggest: Callable[[Observed, Request], Sequence[Request]] | None = None
    # Pure. Whether the journal's state is meant to protect the host, and that protection is gone.
    lost: Callable[[Observed, Record], bool] | None = None
    # Pure. Raises Refusal where the host shows a change of ours, though no journal says how to undo it.
    require_no_remains: Callable[[Observed], None] | None = None
    # Risks that are accepted for what a run finds. What comes up later in that run was not meant.
    spent_risks: tuple[str, ...] = ()
    # Whether it has a say in how containers are made.
    recreates: bool = False
    # Whether its change can close a port to the outside.
    changes_network: bool = False
    # Switches whose change must be in effect before this one's, and is undone only once this one's is.
    builds_on: tuple[str, ...] = ()
    # Pure. The host as it will be after the requests, by switch, that this one waits for.
    expecting: Callable[[Observed, Mapping[str, Request]], Observed] = lambda observed, _: observed

    @property
    def procedure(self) -> Mapping[str, Mapping[str, Any]]:
        return TIMER_OPTIONS if self.timer else {}

    @property
    def argument_spec(self) -> dict[str, Any]:
        state = {"type": "str", "required": True, "choices": list(self.states)}
        return {"state": state, **self.options, **self.procedure, "accept": NAMES, "tuning": {"type": "str"}}

    def check_procedure(self, parameters: Mapping[str, Any]) -> None:
        if not self.timer:
            return
        seconds, (least, most) = parameters["confirm_timeout"], _TIMEOUT_RANGE
        if seconds != 0 and not least <= seconds <= most:
            raise Refusal(f"confirm_timeout must be {least} to {most} seconds, or 0 for no timer.")
        trust = parameters["health_validate_certs"], parameters["accept"] or []
        health_url.require_usable(parameters["external_health_url"], "external_health_url", *trust)
        health_url.require_usable(parameters["health_url"], "health_url (hotpath_health_url in the playbooks)", *trust)

    def undoes(self, request: Request) -> bool:
        return request.state in self.undoing

    def request(self, parameters: Mapping[str, Any]) -> Request:
        """An option is left out only where it is unset, or as empty as its default."""
        options = {
            name: parameters[name]
            for name, spec in {**self.options, "accept": NAMES}.items()
            if parameters[name] or parameters[name] not in (None, spec.get("default"))
        }
        return Request(parameters["state"], options, parameters.get("tuning"))

    def all_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return {name: given.get(name, spec.get("default")) for name, spec in self.options.items()}

    def unspent(self, risks: Sequence[str]) -> list[str]:
        return [name for name in risks if name.lower() not in self.spent_risks]

    def without_spent_risks(self, request: Request) -> Request:
        if "accept" not in request.options:
            return request
        return replace(request, options={**request.options, "accept": self.unspent(request.names("accept"))})
