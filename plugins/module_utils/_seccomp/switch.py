"""Seccomp filters of systemd services and Docker containers."""

from __future__ import annotations

from .._core.switch import Switch
from .facts import describe
from .observe import observe
from .planner import plan

SWITCH = Switch("seccomp", "disabled", observe, plan, describe, cumulative=True)
