"""What each container engine supplies. The switches, recreation and the controller know no more of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable, Generic, Sequence, TypeVar

from ..._core.host import Host
from ..._core.plan import Request
from .model import DefaultProfile, Live, Networking, State

if TYPE_CHECKING:
    from .client import Client

Seen = TypeVar("Seen", bound=State)


@dataclass(frozen=True)
class Engine(Generic[Seen]):
    # As the option `engines` takes it.
    name: str
    # A host without this program does not have the engine.
    program: str
    # These three change nothing, and never wake an engine that is stopped.
    observe: Callable[[Host], Seen]
    # Of one that runs.
    networking: Callable[[Host, Seen], Networking]
    # Of one that is stopped: what its files say of seccomp profiles, or None where they cannot be read.
    stored: Callable[[Host, Seen], Live | None]
    default_profile: Callable[[Seen], DefaultProfile]
    # Raises Refusal unless it runs. It imports the client when called, since a look at a host needs none.
    connect: Callable[[Host], Client]
    # A shell command that prints the Id, ActiveState and InvocationID of these containers, as systemctl show would.
    liveness: Callable[[Sequence[str]], str]
    # The services whose restart may stop containers and, by each that must not be restarted now, the reason.
    guarded: tuple[str, ...] = ()
    objections: Callable[[Host, Sequence[str], Request], dict[str, str]] = lambda *_: {}
