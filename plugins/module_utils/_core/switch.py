"""What each switch supplies to the shared lifecycle."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Callable, Generic, Mapping, NamedTuple, Sequence, TypeVar

from .host import Host
from .option import ACCEPT, Option, argument_spec
from .plan import Plan, Request
from .record import Record

if TYPE_CHECKING:
    from .performer import Performer

Observed = TypeVar("Observed")
# The facts of a subject that could not be read.
UNKNOWN = {"summary": "unknown", "costs_time": None}
# For a protection that is on or off.
ENABLED_OR_ORIGINAL = ("enabled", "original")
COMMON_OPTIONS = {"accept": ACCEPT, "tuning": Option("str")}
# They say how a change is made, not which, so neither the journal nor tune's decision holds them.
TIMER_OPTIONS = {
    "confirm_timeout": Option("int", 120, least=5, most=3600),
    "health_url": Option("str", no_log=True, shared="hotpath_health_url"),
    "external_health_url": Option("str", no_log=True),
    "health_retries": Option("int", 15, shared="hotpath_health_retries"),
    "health_validate_certs": Option("bool", True, shared="hotpath_health_validate_certs"),
}
# Of a switch with a timer. Only the controller sets them.
PRIVATE_OPTIONS = {"confirmation": Option("dict"), "alternation": Option("dict")}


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
    # Pure. Raises Refusal.
    plan: Callable[[Observed, Request, Record], Plan]
    # Pure. The facts, among them `summary` (a few words) and `costs_time` (true, false or null).
    describe: Callable[[Observed], dict[str, Any]]
    states: tuple[str, ...] = ("enabled", "disabled", "original")
    # The states that take our change back, and the journal with it.
    undoing: tuple[str, ...] = ("original",)
    # Those that say which change is wanted. Their descriptions are in the switch's documentation.yml.
    options: Mapping[str, Option] = field(default_factory=dict)
    # The options to which a later request adds. The record holds their names under the same word.
    cumulative: tuple[str, ...] = ()
    # Lists of protections to keep. A decision adds to a host's own, and never replaces it.
    protective: tuple[str, ...] = ()
    # Lists that limit the change. Where a decision has none, a host's own holds.
    narrowing: tuple[str, ...] = ()
    # Variables that look like slips of this switch's, but that inventories use for something else.
    lookalikes: tuple[str, ...] = ()
    timer: Trials | None = None
    # Whether its parts are protections that it removes, and not settings that it makes.
    weakens: bool = True
    # The return values that only this switch has, as they are where a plan sets none.
    returns: Mapping[str, Any] = field(default_factory=dict)
    # Why tune cannot measure it where nothing restarts or reboots, if that is so.
    if_nothing_restarts: str = ""
    # Pure. Where it costs time, the requests that could gain, the safest first. By default, that for fast_state.
    # Their options are lists of names.
    suggest: Callable[[Observed, Request], Sequence[Request]] | None = None
    # Whether its later suggestions, where the first is refused, are rivals for tune to compare.
    offers_candidates: bool = False
    # Pure. Whether the journal's state is meant to protect the host, and that protection is gone.
    lost: Callable[[Observed, Record], bool] | None = None
    # Pure. Raises Refusal where the host shows a change of ours, though no journal says how to undo it.
    require_no_remains: Callable[[Observed], None] | None = None
    # Files that show the same: by the pattern of their paths, a text that we write there and that an undo removes.
    marks: Mapping[str, str] = field(default_factory=dict)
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
    def trials(self) -> Trials:
        """For the code that only a switch with a timer reaches."""
        if self.timer is None:
            raise AssertionError(f"{self.name} has no timer.")
        return self.timer

    @property
    def public_options(self) -> dict[str, Option]:
        """The role has a variable for each."""
        state = Option("str", choices=self.states, required=True)
        return {"state": state, **self.options, **(TIMER_OPTIONS if self.timer else {}), "accept": ACCEPT}

    @property
    def argument_spec(self) -> dict[str, Any]:
        return argument_spec({**self.public_options, **COMMON_OPTIONS, **(PRIVATE_OPTIONS if self.timer else {})})

    def undoes(self, request: Request) -> bool:
        return request.state in self.undoing

    def request(self, parameters: Mapping[str, Any]) -> Request:
        """An option is left out only where it is unset, or as empty as its default."""
        options = {
            name: parameters[name]
            for name, option in {**self.options, "accept": ACCEPT}.items()
            if parameters[name] or parameters[name] not in (None, option.default)
        }
        return Request(parameters["state"], options, parameters.get("tuning"))

    def all_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return {name: given.get(name, option.default) for name, option in self.options.items()}

    def unspent(self, risks: Sequence[str]) -> list[str]:
        return [name for name in risks if name.lower() not in self.spent_risks]

    def without_spent_risks(self, request: Request) -> Request:
        if "accept" not in request.options:
            return request
        return replace(request, options={**request.options, "accept": self.unspent(request.names("accept"))})
