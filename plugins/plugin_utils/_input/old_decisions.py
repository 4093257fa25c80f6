"""All that is known of a decision.yml from releases 0.1.0 and 0.2.0. Their keys mean what today's do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .variables import Variables

# They had no end mark. By version, the keys that they always began with.
_ALWAYS = {"1": ["version", "finished", "measured_on", "rejected", "accepted"]}
_ALWAYS["2"] = [*_ALWAYS["1"], "adds", "own_steps"]
_KEEP = "cpu_mitigations_keep"


def cut_before(typed: Mapping[str, Any]) -> str | None:
    """The first missing key, where the file ends among those."""
    always = _ALWAYS.get(_version(typed), [])
    return always[len(typed)] if list(typed) == always[: len(typed)] != always else None


def warnings(variables: Variables) -> list[str]:
    """Version 1 set the list as a variable. Ansible has then dropped the host's own, so it cannot be added to."""
    typed = variables.value("hotpath_decision")
    if not (isinstance(typed, Mapping) and _version(typed) == "1" and variables.value(_KEEP)):
        return []
    return [
        f"If decision.yml sets {_KEEP}, that replaces each host's own list. To add to it instead, move the line "
        f"under hotpath_decision as 'adds: {{{_KEEP}: [...]}}', and set version to 2."
    ]


def _version(typed: Mapping[str, Any]) -> str:
    return str(typed.get("version", 1))
