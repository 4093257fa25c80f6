"""What a change is made from, and how it ends."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ...module_utils._core import health_url
from ...module_utils._core.machine import Machine
from ...module_utils._core.plan import Pending
from .._input import removed
from .._input.decision import NetworkDevice
from .._input.requests import Parameters
from .._input.variables import Variables, items_of
from .replay import Recipe

Status = Literal["done", "drifted", "would change", "pending", "undone", "failed", "lost", "skipped", "untouched"]


@dataclass(frozen=True)
class Policy:
    """What the user allows, and how a change is checked."""

    may_reboot: bool = False
    may_restart: bool = False
    recreate_tasks: str = ""
    reboot_timeout: int = 900
    reconnect_timeout: int = 60
    services: tuple[str, ...] = ()
    health_url: str = field(default="", repr=False)
    health_retries: int = 15
    health_validate_certs: bool = True

    @classmethod
    def read(cls, variables: Variables) -> Policy:
        trust = variables.truth("hotpath_health_validate_certs"), items_of(variables.value("hotpath_accept"))
        health_url.require_usable(variables.text("hotpath_health_url"), "hotpath_health_url", *trust)
        recreate_tasks = variables.tasks_file("hotpath_recreate_tasks")
        removed.require_none(variables.typed, recreate_tasks)
        return cls(
            variables.truth("hotpath_allow_reboot"),
            variables.truth("hotpath_allow_restart"),
            recreate_tasks,
            int(variables.number("hotpath_reboot_timeout")),
            int(variables.number("hotpath_reconnect_timeout")),
            tuple(items_of(variables.value("hotpath_services"))),
            variables.text("hotpath_health_url"),
            int(variables.number("hotpath_health_retries")),
            variables.truth("hotpath_health_validate_certs"),
        )

    @property
    def may_recreate(self) -> bool:
        return self.may_restart and bool(self.recreate_tasks)


@dataclass(frozen=True)
class Interruptions:
    """What brings a change into effect."""

    reboot: bool = False
    restart: tuple[str, ...] = ()
    # Containers, each with the security options that it was last seen with.
    recreate: dict[str, list[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.reboot or self.restart or self.recreate)

    @classmethod
    def of_all(cls, parts: Iterable[Interruptions]) -> Interruptions:
        """A later part's options win."""
        every = list(parts)
        restart = tuple(sorted({service for part in every for service in part.restart}))
        recreate = {name: options for part in every for name, options in part.recreate.items()}
        return cls(any(part.reboot for part in every), restart, dict(sorted(recreate.items())))

    def without(self, done: Interruptions) -> Interruptions:
        restart = () if done.reboot else tuple(service for service in self.restart if service not in done.restart)
        recreate = {name: options for name, options in self.recreate.items() if name not in done.recreate}
        return Interruptions(self.reboot and not done.reboot, restart, recreate)

    def allowed_by(self, policy: Policy) -> Interruptions:
        reboot = self.reboot and policy.may_reboot
        restart = self.restart if policy.may_restart and not reboot else ()
        return Interruptions(reboot, restart, self.recreate if policy.may_recreate else {})

    def as_needs(self) -> str:
        """With the variables that allow them."""
        needs = ["a reboot (hotpath_allow_reboot=true)"] if self.reboot else []
        if self.restart:
            needs.append(f"a restart of {', '.join(self.restart)} (hotpath_allow_restart=true)")
        if self.recreate:
            containers = ", ".join(self.recreate)
            needs.append(f"new containers for {containers} (hotpath_recreate_tasks and hotpath_allow_restart=true)")
        return " and ".join(needs)


@dataclass(frozen=True)
class Part:
    """A piece of a switch's change that can be taken alone."""

    name: str
    # The lists and mappings that ask for it. Those of several parts are joined.
    options: dict[str, Any]
    gives_up: list[str]


@dataclass(frozen=True)
class Result:
    """What the engine reads in a switch's return values."""

    changed: bool
    changes: list[str]
    gives_up: list[str]
    departures: list[str]
    pending: Pending
    after: dict[str, Any]
    # These three are what it wants of containers.
    security_opts: dict[str, list[str]] = field(default_factory=dict)
    host_network: dict[str, bool] = field(default_factory=dict)
    extra_hosts: dict[str, list[str]] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    # What was asked for and cannot be done, with the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    # By name, those whose settings are asked for. A gain holds only for load that crosses them.
    devices: dict[str, NetworkDevice] = field(default_factory=dict)

    @property
    def containers(self) -> dict[str, list[str]]:
        """The security options that they have, where those are known."""
        found = {name: one["security_opts"] for name, one in self.after.get("containers", {}).items()}
        return {name: options for name, options in found.items() if options is not None}

    @property
    def needs(self) -> Interruptions:
        recreate = {name: self.containers.get(name, []) for name in self.pending.recreate}
        return Interruptions(self.pending.reboot, tuple(self.pending.restart), recreate)


def recipe_of(name: str, last_seen: list[str], results: Collection[Result]) -> Recipe:
    """What no switch wants changed stays as it is."""
    wanted = [one.security_opts[name] for one in results if name in one.security_opts]
    seen = [one.containers[name] for one in results if name in one.containers]
    networks = [one.host_network[name] for one in results if name in one.host_network]
    names = dict.fromkeys(entry for one in results for entry in one.extra_hosts.get(name, []))
    return Recipe(name, [*wanted, *seen, last_seen][0], any(networks) if networks else None, list(names))


@dataclass(frozen=True)
class Journalled:
    state: str
    tuning: str | None
    applied_at: dict[str, Any] | None


@dataclass(frozen=True)
class SwitchPlan:
    """One switch's plan, as its host made it."""

    # Whether a call would do nothing at all.
    idle: bool = False
    undoes: bool = False
    # Whether it brings a protection back.
    protects: bool = False
    # The requests, in order, that take it back.
    way_back: list[Parameters] = field(default_factory=list)
    # What its module would return.
    returned: dict[str, Any] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    journalled: Journalled | None = None
    # Whether it leaves the running host as it is.
    only_tidies: bool = False
    can_flip: bool = True
    # Why its containers must not be recreated, if that is so.
    against_recreating: str = ""


@dataclass(frozen=True)
class Drift:
    summary: str
    problems: list[str]
    # Whether the protection that the journal's state should give is gone.
    lost: bool
    request: Parameters


@dataclass(frozen=True)
class Survey:
    machine: Machine
    boot_id: str
    drained: bool
    plans: dict[str, SwitchPlan]
    refusals: dict[str, str]
    drift: dict[str, Drift] = field(default_factory=dict)
    unconfirmed: list[str] = field(default_factory=list)
    # Whether a run has broken off while it recreated a container.
    was_recreating: bool = False

    def refusing(self, refusals: dict[str, str]) -> Survey:
        plans = {name: plan for name, plan in self.plans.items() if name not in refusals}
        return replace(self, plans=plans, refusals={**self.refusals, **refusals})

    def under(self, policy: Policy) -> Survey:
        """Only a run that may recreate a container can lose its files. An undo still brings all else back."""
        plans = self.plans.items() if policy.may_recreate else ()
        return self.refusing(
            {name: plan.against_recreating for name, plan in plans if plan.against_recreating and not plan.protects}
        )

    @property
    def objection(self) -> str:
        return " ".join(f"{name}: {refusal}" for name, refusal in self.refusals.items())


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""
    # Whether the host may serve requests.
    sound: bool = True
    # Whether a part of the change stays that only a restore takes back.
    stays: bool = False

    @property
    def failed(self) -> bool:
        """A host that is untouched for no reason of its own has not failed."""
        return self.status in ("undone", "failed", "lost", "untouched") and bool(self.reason)
