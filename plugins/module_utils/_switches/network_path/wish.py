"""What a feature or a sysctl wants, and what it may go by. Pure."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Collection, Sequence

from ..._system.network.devices import Device
from .observe import Observed
from .options import Options, Sysctl
from .settings import Setting, Value


@dataclass
class Wish:
    """Of one feature, or of one of the user's sysctls."""

    name: str
    values: dict[Setting, Value] = field(default_factory=dict)
    # By what is left out, the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    gives_up: str = ""
    # None for a feature.
    sysctl: Sysctl | None = None
    # Whether the host has what is left out all the same.
    holds: bool = False
    # Of a pattern, the other lines that it yields to.
    spared: list[str] = field(default_factory=list)
    # What a boot sets in place of the values: a pattern, whose interfaces come and go.
    at_boot: dict[Setting, Value] = field(default_factory=dict)

    def leave_out(self, what: str, reason: str) -> None:
        self.left_out[f"{what} ({self.name})"] = reason


@dataclass(frozen=True)
class Scope:
    observed: Observed
    options: Options
    devices: Sequence[Device]
    may_stop_listeners: bool = False
    # What the journal has. A service among them is stopped, and so holds no socket now.
    ours: Collection[Setting] = ()

    def obstacle(self, setting: Setting, value: Value) -> str:
        reading = self.observed.readings[setting]
        # The kernel has the last word, as where it has taken a value that it once refused.
        if reading.value and reading.holds(value):
            return ""
        return reading.obstacle or self.observed.refused.get(attempt(setting, value), "")

    def want(self, wish: Wish, setting: Setting, value: Value) -> bool:
        if reason := self.obstacle(setting, value):
            wish.leave_out(setting.title, reason)
        elif not self.observed.readings[setting].obstacle:
            wish.values[setting] = value
        return not reason


def attempt(setting: Setting, value: Value) -> str:
    return f"{setting.key} {json.dumps(value, sort_keys=True)}"
