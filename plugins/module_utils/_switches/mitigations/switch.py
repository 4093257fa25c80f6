"""CPU speculation mitigations."""

from __future__ import annotations

from typing import Any

from ..._core.switch import ENABLED_OR_ORIGINAL, NAMES, Switch
from .observe import describe, observe
from .planner import plan

_OPTIONS: dict[str, dict[str, Any]] = {
    "preset": {"type": "str", "choices": ["api_server", "all"], "default": "api_server"},
    "vulnerabilities": NAMES,
    "keep": NAMES,
}

SWITCH = Switch(
    "cpu_mitigations",
    "disabled",
    observe,
    plan,
    describe,
    undoing=ENABLED_OR_ORIGINAL,
    options=_OPTIONS,
    protective=("keep",),
    narrowing=("vulnerabilities",),
)
