"""What a change is made from, and how it ends."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from ...module_utils._core import health_url
from ...module_utils._core.machine import Machine
from ...module_utils._core.plan import Pending
from .._input.requests import Parameters
from .._input.variables import Variables, items_of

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
        health_url.require_usable(variables.text("hotpath_health_url"), "hotpath_health_url")
        return cls(
            variables.truth("hotpath_allow_reboot"),
            variables.truth("hotpath_allow_restart"),
            variables.tasks_file("seccomp_recreate_tasks"),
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
    # Containers, each with the security options to make it with.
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
            needs.append(f"new containers for {containers} (seccomp_recreate_tasks and hotpath_allow_restart=true)")
        return " and ".join(needs)


@dataclass(frozen=True)
class Result:
    """What the engine reads in a switch's return values."""

    changed: bool
    changes: list[str]
    gives_up: list[str]
    departures: list[str]
    pending: Pending
    after: dict[str, Any]
    security_opts: dict[str, list[str]] = field(default_factory=dict)

    @property
    def containers(self) -> dict[str, list[str]]:
        """Those that exist, with their security options."""
        return {name: one["security_opts"] for name, one in self.after.get("containers", {}).items() if one["exists"]}

    @property
    def wanted_containers(self) -> dict[str, list[str]]:
        """One that needs no change keeps what it has."""
        return {**self.containers, **self.security_opts}

    @property
    def needs(self) -> Interruptions:
        recreate = {name: self.wanted_containers[name] for name in self.pending.recreate}
        return Interruptions(self.pending.reboot, tuple(self.pending.restart), recreate)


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
