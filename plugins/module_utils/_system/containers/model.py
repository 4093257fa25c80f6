"""What planners know of an engine, its containers and its networks. All pure."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import ClassVar, Mapping, NamedTuple, Protocol, Sequence

from ..._core.errors import Refusal, listed
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..systemd import processes, units

UNCONFINED = "unconfined"
BUILTIN = "builtin"
# The option and the journal's kind that name containers.
CONTAINERS = "containers"
# The kind that has the ID of what our latest recreation left under each name, and UNDER_WAY until that is known.
RECREATED, UNDER_WAY = "recreated", ""
# After a container's name: its copy that never starts, itself once it has stopped, its successor until then, and a
# successor that had to give way, until its files are saved.
SPARE, OLD, NEW, FAILED = KEPT_ASIDE = (".hotpath-spare", ".hotpath-old", ".hotpath-new", ".hotpath-failed")
FILES_RISK = "container_files"
_SECCOMP_OPTION = re.compile(r"seccomp[=:](.*)", re.DOTALL)


class Binding(NamedTuple):
    """A published port."""

    protocol: str
    port: int
    # The host's. On a routed network the port is 0.
    address: str
    host_port: int

    @property
    def name(self) -> str:
        return f"{self.port}/{self.protocol}"

    def __str__(self) -> str:
        return f"{f'[{self.address}]' if ':' in self.address else self.address}:{self.host_port}:{self.name}"


@dataclass(frozen=True)
class Container:
    name: str
    id: str
    running: bool
    # host, none, container:NAME or container:ID; any other means networks of its own.
    network_mode: str = "bridge"
    restart_policy: str = "no"
    privileged: bool = False
    security_opts: list[str] = field(default_factory=list)
    # The engine saves this when a container starts under an unconfined default, and only recreating it clears it.
    saved_as_unconfined: bool = False
    processes: list[processes.Process] = field(default_factory=list)
    pid: int = 0
    networks: list[str] = field(default_factory=list)
    # Known only while it runs.
    bindings: list[Binding] = field(default_factory=list)
    has_ipv6: bool = False
    # The containers that it names with --link.
    links: list[str] = field(default_factory=list)
    sysctls: list[str] = field(default_factory=list)
    userns_mode: str = ""
    starts_as_root: bool = True
    is_composed: bool = False
    # Whether it has a name for the host, whose address comes from the default bridge.
    uses_host_gateway: bool = False
    # By network, while it runs.
    addresses: dict[str, list[str]] = field(default_factory=dict)
    # Those that the engine resolves to the container itself, and those that its owner has put into its /etc/hosts.
    own_names: list[str] = field(default_factory=list)
    added_names: list[str] = field(default_factory=list)
    # Where the engine's own name server listens inside it.
    resolver: str = ""

    @property
    def own_profile(self) -> str | None:
        return profile_in(self.security_opts)

    @property
    def follows_default(self) -> bool:
        return self.own_profile is None and not self.privileged

    @property
    def unconfined(self) -> bool:
        """Whether its engine gives it no filter."""
        if not self.follows_default:
            return self.own_profile in (None, UNCONFINED)
        return self.saved_as_unconfined or processes.is_filtered(self.processes) is False


@dataclass(frozen=True)
class Network:
    driver: str = "bridge"
    # Its interface on the host.
    bridge: str = ""
    is_internal: bool = False
    masquerades: bool = True


class Networking(NamedTuple):
    networks: dict[str, Network]
    # Whether it has its default network, now and after its next start.
    has_bridge: bool = True
    remaps_users: bool = False


@dataclass(frozen=True)
class Live:
    """What a running engine says of itself, which can differ from its settings."""

    seccomp_profile: str | None
    live_restore: bool
    containers: list[Container]


@dataclass(frozen=True)
class State:
    """An engine on one host. Each has a subclass, which gives the class's variables."""

    # Also that of its command.
    name: ClassVar[str]
    service: ClassVar[str]
    # The refusal where it is not installed.
    absence: ClassVar[str]
    # A container joins it unless told another. It has no name service, and nobody creates it by hand.
    default_network: ClassVar[str]
    # The firewall's chains that it leaves to its owner for the containers' packets.
    owners_chains: ClassVar[tuple[str, ...]] = ()

    unit: units.Unit
    # Of the program on disk, which the next start runs.
    version: tuple[int, ...] = ()
    # None unless it runs.
    live: Live | None = None

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def installed(self) -> bool:
        return self.unit.loaded

    @property
    def broken(self) -> bool:
        """Failed, or at any point of systemd's attempts to start it again. An ordinary start or stop is neither."""
        shown = self.unit.properties
        if shown.get("ActiveState") == "activating":
            return shown.get("SubState") == "auto-restart" or shown.get("NRestarts", "0") != "0"
        return self.unit.failed or (shown.get("ActiveState") == "deactivating" and shown.get("Result") != "success")

    @property
    def not_checked(self) -> str:
        return f"{self.title} is not running, so its containers were not checked. Start it, and run this again."

    def require_running(self, is_running: bool) -> None:
        if not self.installed:
            raise Refusal(self.absence)
        if not is_running:
            raise Refusal(
                f"{self.title} is not running, and this check will not start it. Start it, and run this again."
            )

    def require_known(self, name: str, containers: Mapping[str, Container]) -> None:
        if name not in containers:
            raise Refusal(
                f"{self.title} has no container named '{name}'. It has: {listed(list(containers)) or 'none'}."
            )


class DefaultProfile(Protocol):
    """Plans the seccomp profile that an engine gives to containers which name none."""

    def without_ours(self, record: Record) -> str:
        """That of its next start, but for the changes in the record."""

    def change(self, plan: Plan, record: Record, profile: str) -> None:
        """To UNCONFINED or BUILTIN. Raises Refusal."""

    def take_back(self, plan: Plan, record: Record) -> None: ...

    def bring_into_effect(self, plan: Plan, request: Request, may_refuse: bool) -> None:
        """While it runs with another. Unless it may refuse, it only warns of the harm that this would do."""


def marker_of(engine: str) -> str:
    """This file exists as long as any container is kept aside, and lists the containers whose successor is verified."""
    return f"/var/lib/hotpath.recreating-{engine}"


def add_missing(plan: Plan, name: str, request: Request) -> None:
    """A journalled container that has gone. A recreation that broke off may have removed it."""
    named = name in names_in(request)
    plan.pending.recreate += [name] if named else []
    way_out = " Recreate it, or leave it out of containers if you no longer need it." if named else ""
    plan.warnings.append(f"The container {name} no longer exists.{way_out}")


def names_in(request: Request) -> list[str]:
    return list(dict.fromkeys(name.lstrip("/") for name in request.names(CONTAINERS)))


def profile_in(security_opts: Sequence[str]) -> str | None:
    """unconfined, builtin, or a profile's JSON. The last option wins."""
    found = [match[1] for match in map(_SECCOMP_OPTION.fullmatch, security_opts) if match]
    return found[-1] if found else None


def with_profile(security_opts: Sequence[str], profile: str | None) -> list[str]:
    others = [option for option in security_opts if not _SECCOMP_OPTION.fullmatch(option)]
    return others if profile is None else [*others, f"seccomp={profile}"]
