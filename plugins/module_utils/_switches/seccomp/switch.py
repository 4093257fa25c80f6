"""Seccomp filters of systemd services and Docker containers."""

from __future__ import annotations

from ..._core.switch import ENABLED_OR_ORIGINAL, NAMES, Switch
from .facts import describe
from .observe import observe
from .planner import plan

_NAMED = ("services", "containers", "engines")

SWITCH = Switch(
    "seccomp",
    "disabled",
    observe,
    plan,
    describe,
    undoing=ENABLED_OR_ORIGINAL,
    options=dict.fromkeys(_NAMED, NAMES),
    cumulative=_NAMED,
)
