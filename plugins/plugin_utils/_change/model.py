"""What a host says of its switches, beforehand and afterwards, and how its change ends."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ...module_utils._core.machine import Machine
from ...module_utils._core.plan import Pending
from ...module_utils._system.containers.recipe import Wishes
from .._codec import decode
from .._input.decision import Decision, NetworkDevice
from .._input.requests import Parameters
from . import hardware
from .policy import Interruptions, Policy

Status = Literal["done", "drifted", "would change", "pending", "undone", "failed", "lost", "skipped", "untouched"]


@dataclass(frozen=True)
class Part:
    """A piece of a switch's change that can be taken alone."""

    name: str
    # The lists and mappings that ask for it. Those of several parts are joined.
    options: dict[str, Any]
    gives_up: list[str]


@dataclass(frozen=True, kw_only=True)
class Result(Wishes):
    """What the controller reads in a switch's return values."""

    changed: bool
    changes: list[str]
    gives_up: list[str]
    departures: list[str]
    pending: Pending
    parts: list[Part] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    # What was asked for and cannot be done, with the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    # By name, those whose settings are asked for. A gain holds only for load that crosses them.
    devices: dict[str, NetworkDevice] = field(default_factory=dict)
    # The vulnerabilities that the change opens, though nothing names them.
    opens: list[str] = field(default_factory=list)

    @property
    def needs(self) -> Interruptions:
        return Interruptions.of(self.pending, self.containers)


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
    # Whether it can be flipped without cutting a connection, and whether its ordinary undo may cut some.
    flips_in_service: bool = False
    forgets_connections: bool = False
    # Why its containers must not be recreated, if that is so.
    against_recreating: str = ""
    # Why its restarts must not stay pending.
    against_waiting: str = ""


@dataclass(frozen=True)
class Drift:
    summary: str
    problems: list[str]
    # Whether the protection that the journal's state should give is gone.
    lost: bool
    request: Parameters


@dataclass(frozen=True)
class Other:
    state: str
    pending: Pending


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
    # Of the switches outside the run that have a journal: each one's state, and what it still needs.
    others: dict[str, Other] = field(default_factory=dict)

    @property
    def devices(self) -> dict[str, NetworkDevice]:
        return {name: one for result in self._results.values() for name, one in result.devices.items()}

    @property
    def _results(self) -> dict[str, Result]:
        return {name: decode(Result, plan.returned) for name, plan in self.plans.items()}

    def going_by(self, decision: Decision | None) -> Survey:
        objections = {name: hardware.without_consent(one.opens, decision) for name, one in self._results.items()}
        return self.refusing({name: objection for name, objection in objections.items() if objection})

    def refusing(self, refusals: dict[str, str]) -> Survey:
        plans = {name: plan for name, plan in self.plans.items() if name not in refusals}
        return replace(self, plans=plans, refusals={**self.refusals, **refusals})

    def under(self, policy: Policy) -> Survey:
        """Only a run that may recreate a container can lose its files. An undo still brings all else back."""
        if not policy.may_restart:
            return self.refusing(
                {name: plan.against_waiting for name, plan in self.plans.items() if plan.against_waiting}
            )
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
