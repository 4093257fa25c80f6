"""What each container engine supplies. The switches, recreation and the controller know no more of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Generic, Mapping, NamedTuple, Protocol, Sequence, TypeVar

from ..._core.host import Host
from ..._core.plan import Request
from .model import DefaultProfile, Live, Managed, Networking, Rootless, State
from .recipe import Recipe

Seen = TypeVar("Seen", bound=State)
# All that makes a container what it is. Only its engine looks into it.
Blueprint = Any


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
    # By each running container that has one, the unit whose restart replaces it.
    units: Callable[[Host], dict[str, Managed]] = lambda _: {}
    # From their processes alone.
    rootless: Callable[[Host], list[Rootless]] = lambda _: []


class Instance(NamedTuple):
    """A container, as it is now. A spare has the blueprint and the restart policy of the one that it stands in for."""

    name: str
    id: str
    blueprint: Blueprint
    # created, running, paused, restarting, or a word for one that has ended.
    status: str
    exit_code: int
    # The ID.
    image: str
    # The anonymous ones, as in a recipe.
    volumes: list[str]
    # Also the engine's own.
    mount_points: list[str]
    # In the engine's own form. None where the engine never starts it by itself.
    restart_policy: Any = None
    # Whether it is removed as it stops.
    vanishes: bool = False
    # Of a spare.
    note: Any = None

    @property
    def running(self) -> bool:
        return self.status in ("running", "paused", "restarting")


class Client(Protocol):
    """What recreation asks of an engine that runs. A call that fails raises HostError."""

    # Of the engine, and of its command in messages.
    name: str
    host: Host
    # What the user must hear, though nothing has failed.
    warnings: list[str]

    def names(self) -> list[str]: ...

    def find(self, name: str) -> Instance | None:
        """By its whole name or ID."""

    def create(self, name: str, blueprint: Blueprint, note: Any = None) -> str:
        """Returns the ID. With a note, it is a spare, which nothing starts or removes by itself."""

    def start(self, container_id: str) -> None: ...

    def stop(self, container: Instance) -> None:
        """It waits until one that vanishes has gone."""

    def rename(self, container_id: str, name: str) -> None: ...

    def set_restart_policy(self, container_id: str, policy: Any) -> None: ...

    def delete(self, container_id: str) -> None:
        """Its volumes stay."""

    def differences(self, old: Blueprint, new: Blueprint, with_network: bool) -> list[str]:
        """In all but the seccomp profile. They name no value, since any may be a secret."""

    def successor(
        self, recipe: Recipe, old: Blueprint | None, may_move: bool, described: Mapping[str, str]
    ) -> Blueprint | None:
        """From the old one, and the owner's description by its kind. None where that had to replace it already."""

    def replicas(self, container: Instance) -> list[Instance]:
        """Those that its owner's tools recreate together with it."""

    def stop_strays(self, name: str, spare: Instance) -> list[str]:
        """Stops what the owner's tools have started by mistake since the spare was made. A sentence for each."""

    def changes(self, container_id: str) -> dict[str, str]:
        """By path in its writable layer: changed, added or deleted."""

    def holds_data(self, container_id: str, path: str) -> bool:
        """A folder, a pipe and a socket do not."""

    def content_of(self, container_id: str, path: str) -> bytes:
        """Empty where there is no such file."""

    def commit(self, container: Instance, repository: str, tag: str) -> None:
        """Saves its files as an image that holds no secret."""
