"""Seccomp filters of systemd services and containers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.deferred import deferred
from ..._core.drop_in import HEADER
from ..._core.option import NAMES, SERVICES
from ..._core.switch import ENABLED_OR_ORIGINAL, Switch

if TYPE_CHECKING:
    from . import facts, observe, planner
else:
    facts, observe, planner = deferred(__name__, "facts", "observe", "planner")

_OPTIONS = {"services": SERVICES, "containers": NAMES, "engines": NAMES}


SWITCH = Switch(
    "seccomp",
    "disabled",
    observe.observe,
    planner.plan,
    facts.describe,
    undoing=ENABLED_OR_ORIGINAL,
    options=_OPTIONS,
    cumulative=tuple(_OPTIONS),
    # Docker's own word.
    lookalikes=("seccomp_profile",),
    returns={"compose_overrides": {}},
    recreates=True,
    marks={"/etc/systemd/system/*.d/*hotpath-seccomp.conf": HEADER},
)
