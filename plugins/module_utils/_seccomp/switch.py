"""Seccomp filters of systemd services."""

from __future__ import annotations

from .._core.switch import Switch
from .observe import describe, observe
from .planner import plan

SWITCH = Switch("seccomp", "disabled", observe, plan, describe, cumulative=True)
