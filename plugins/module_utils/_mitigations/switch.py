"""CPU speculation mitigations."""

from __future__ import annotations

from .._core.switch import Switch
from .observe import describe, observe
from .planner import plan

SWITCH = Switch("cpu_mitigations", "disabled", observe, plan, describe)
