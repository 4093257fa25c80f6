"""What the controller and the timer's modules tell each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

# What the controller can say of the one that it confirms over.
Connection = Literal["new", "unproven", "not_ssh"]


@dataclass(frozen=True)
class Confirmation:
    """The option `confirmation`. The module begins it, and the controller adds what it has found."""

    token: str
    # Whether the trial is another run's, and only has to end before this one's begins.
    takes_over: bool
    # Why the change is made, where it undoes another.
    failure: str
    connection: Connection = "unproven"
    external_fault: str | None = None


@dataclass(frozen=True)
class Order:
    """The return value `trial`: the controller is to let the timer work, and then to call again."""

    # Sets the timer going, and prints the host's uptime and the timer's progress.
    command: str
    patience: int
    awaits_revert: bool
    checks_outside: bool
    # Whether it brings a protection back, which no check may hold up.
    protects: bool
    forwarded_ports: list[int]
    # What the user is told if the host does not answer again.
    if_lost: str
    confirmation: Confirmation


@dataclass(frozen=True)
class Notes:
    """What the call that arms the timer leaves for the one that confirms."""

    # What the host has after a revert.
    earlier: str | None = None
    protects: bool = False
    check_health: bool = False
    forwarded_ports: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    result: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Schedule:
    """The slices of an alternation, which the controller writes for the server and hands to each client."""

    # Of the first slice, in seconds since 1970.
    start_at: float
    period: float
    # A slice's load runs uncounted for the first, and counted for the second.
    settle: float
    seconds: float
    # A flip begins so long before its slice, and must be over at the margin.
    lead: float
    margin: float
    # For each slice, 1 with the change and 0 without.
    sides: str


@dataclass(frozen=True)
class Orders:
    """Under live traffic, when the change is to be in force. The controller renews them in each period."""

    # In seconds since 1970. The spans count from it.
    start_at: float = 0
    spans: list[list[float]] = field(default_factory=list)
