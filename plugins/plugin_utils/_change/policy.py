"""What brings a change into effect, and how much of that the user allows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...module_utils._core import secrecy
from ...module_utils._core.plan import Pending
from .._input import removed
from .._input.declared import SHARED
from .._input.variables import Variables


@dataclass(frozen=True)
class Policy:
    """What the user allows, and how a change is checked."""

    may_reboot: bool = False
    may_restart: bool = False
    recreate_tasks: str = ""
    reboot_timeout: int = SHARED["hotpath_reboot_timeout"].default
    reconnect_timeout: int = SHARED["hotpath_reconnect_timeout"].default
    services: tuple[str, ...] = ()
    health_url: str = field(default="", repr=False)
    health_retries: int = SHARED["hotpath_health_retries"].default
    health_validate_certs: bool = SHARED["hotpath_health_validate_certs"].default

    @classmethod
    def read(cls, variables: Variables) -> Policy:
        trust = variables["hotpath_health_validate_certs"], variables["hotpath_accept"]
        secrecy.require_usable_url(variables["hotpath_health_url"], "hotpath_health_url", *trust)
        recreate_tasks = variables.tasks_file("hotpath_recreate_tasks")
        removed.require_none(variables.typed, recreate_tasks)
        return cls(
            variables["hotpath_allow_reboot"],
            variables["hotpath_allow_restart"],
            recreate_tasks,
            variables["hotpath_reboot_timeout"],
            variables["hotpath_reconnect_timeout"],
            tuple(variables["hotpath_services"]),
            variables["hotpath_health_url"],
            variables["hotpath_health_retries"],
            variables["hotpath_health_validate_certs"],
        )

    @property
    def may_recreate(self) -> bool:
        return self.may_restart and bool(self.recreate_tasks)


@dataclass(frozen=True)
class Interruptions:
    """What brings a change into effect."""

    reboot: bool = False
    restart: tuple[str, ...] = ()
    # Containers, each with what a recipe needs of it once it has gone.
    recreate: dict[str, list[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.reboot or self.restart or self.recreate)

    @classmethod
    def of(cls, pending: Pending, containers: Mapping[str, list[str]] | None = None) -> Interruptions:
        recreate = {name: (containers or {}).get(name, []) for name in pending.recreate}
        return cls(pending.reboot, tuple(pending.restart), recreate)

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

    def as_needs(self, with_variables: bool = True) -> str:
        """The variables are those that allow them."""
        needs = {"a reboot": "hotpath_allow_reboot=true"} if self.reboot else {}
        if self.restart:
            needs[f"a restart of {', '.join(self.restart)}"] = "hotpath_allow_restart=true"
        if self.recreate:
            containers = ", ".join(self.recreate)
            needs[f"new containers for {containers}"] = "hotpath_recreate_tasks and hotpath_allow_restart=true"
        return " and ".join(f"{need} ({allowing})" if with_variables else need for need, allowing in needs.items())
