"""What planners know of an engine, its containers and its networks. All pure."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import ClassVar, Mapping, NamedTuple, Protocol, Sequence

from ..._core.errors import Refusal, listed
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..systemd import processes, units
from .recipe import Recipe

UNCONFINED = "unconfined"
BUILTIN = "builtin"
# The option and the journal's kind that name containers.
CONTAINERS = "containers"
# The options that name them by what they belong to.
PROJECTS, NETWORKS = "projects", "networks"
# The kind that has, by container on the host's network, the ports that our guard keeps closed.
PRIVATE = "private ports"
# The kind that has the ID of what our latest recreation left under each name, and UNDER_WAY until that is known.
RECREATED, UNDER_WAY = "recreated", ""
# After a container's name: its copy that never starts, itself once it has stopped, its successor until then, and a
# successor that had to give way, until its files are saved.
SPARE, OLD, NEW, FAILED = KEPT_ASIDE = (".hotpath-spare", ".hotpath-old", ".hotpath-new", ".hotpath-failed")
# Labels. One that we have moved to the host's network has how it was connected before, and a spare has our note.
OWN_NETWORK, SPARE_LABEL = "hotpath.own-network", "hotpath.spare"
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

    @property
    def is_local(self) -> bool:
        return self.address == "::1" or self.address.startswith("127.")

    def __str__(self) -> str:
        return f"{f'[{self.address}]' if ':' in self.address else self.address}:{self.host_port}:{self.name}"


@dataclass(frozen=True)
class Origin:
    """Where in a Compose project a container comes from."""

    project: str
    service: str = ""
    files: list[str] = field(default_factory=list)
    # By each service that it depends on, the condition.
    needs: dict[str, str] = field(default_factory=dict)
    is_one_off: bool = False
    # Where our override has put it on the host's network, the ports that it published before.
    published: list[Binding] | None = None


class Managed(NamedTuple):
    """A service that makes its container anew at each start, from a file that takes drop-ins."""

    service: str
    source: str


class Rootless(NamedTuple):
    """A user's own container, which we never ask about or change."""

    name: str
    user: str
    # By program that carries the packets of that user's containers, the CPU seconds that it has used.
    carriers: dict[str, float]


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
    origin: Origin | None = None
    unit: Managed | None = None
    # It sorts by time.
    created: str = ""
    exit_code: int = 0
    is_healthy: bool = False
    # Those that its image or its owner declares, each as port/protocol, whether or not it runs.
    declared_ports: list[str] = field(default_factory=list)
    # Whether Traefik finds it by its labels, and takes its port from what the engine lists.
    is_routed_by_port_list: bool = False
    # Why its engine cannot give it a successor, if that is so.
    why_irreplaceable: str = ""
    # Those in its environment, its command and the like. The texts stay out, as they hold secrets.
    named_addresses: set[str] = field(default_factory=set)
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
    def project(self) -> str | None:
        return self.origin.project if self.origin else None

    @property
    def is_overridden(self) -> bool:
        """Whether its owner's deployment puts it on the host's network, with the override that we wrote."""
        return self.network_mode == "host" and self.origin is not None and self.origin.published is not None

    @property
    def has_finished(self) -> bool:
        """As a migration has, or another job that runs once."""
        return not self.running and self.exit_code == 0 and self.restart_policy in ("no", "on-failure")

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
    subnets: tuple[str, ...] = ()
    # Whether its containers are kept from talking to each other.
    separates: bool = False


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
    # The programs that copy the bytes of its published ports.
    proxies: ClassVar[tuple[str, ...]] = ()

    unit: units.Unit
    # Of the program on disk, which the next start runs.
    version: tuple[int, ...] = ()
    # None unless it runs.
    live: Live | None = None
    rootless: list[Rootless] = field(default_factory=list)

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
        if name in containers:
            return
        if users := [one.user for one in self.rootless if one.name == name]:
            raise Refusal(
                f"The container {name} is a rootless one of the user {users[0]}, and only root's can be switched. "
                "Leave it out of containers."
            )
        raise Refusal(f"{self.title} has no container named '{name}'. It has: {listed(list(containers)) or 'none'}.")

    def set_drop_in(self, plan: Plan, record: Record, unit: Managed, subject: str, recipe: Recipe | None) -> None:
        """For an engine whose containers have a `unit`. Without a recipe, the drop-in goes. Raises Refusal."""
        raise NotImplementedError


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


def leave_to_units(plan: Plan, engine: State, record: Record, subject: str, wanted: Mapping[str, Recipe]) -> None:
    """A journalled container that has a unit needs no tasks: it gets a drop-in, and the unit is restarted."""
    known = {one.name for one in engine.live.containers} if engine.live else set()
    for name, found in plan.found.get(CONTAINERS, {}).items():
        if not found.get("unit"):
            continue
        unit = Managed(*found["unit"])
        engine.set_drop_in(plan, record, unit, subject, wanted.get(name))
        if name in plan.pending.recreate:
            plan.pending.recreate.remove(name)
            plan.pending.restart += [unit.service] if name in known else []


def names_in(request: Request) -> list[str]:
    return list(dict.fromkeys(name.lstrip("/") for name in request.names(CONTAINERS)))


def profile_in(security_opts: Sequence[str]) -> str | None:
    """unconfined, builtin, or a profile's JSON. The last option wins."""
    found = [match[1] for match in map(_SECCOMP_OPTION.fullmatch, security_opts) if match]
    return found[-1] if found else None


def with_profile(security_opts: Sequence[str], profile: str | None) -> list[str]:
    others = [option for option in security_opts if not _SECCOMP_OPTION.fullmatch(option)]
    return others if profile is None else [*others, f"seccomp={profile}"]
