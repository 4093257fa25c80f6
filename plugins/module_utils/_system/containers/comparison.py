"""How two containers differ, in words that name no value, since any may be a secret. Pure."""

from __future__ import annotations

from typing import Any, Mapping

from ..._core.errors import listed


def named_differences(is_same_image: bool, compared: Mapping[str, tuple[Mapping[str, Any], ...]]) -> list[str]:
    """`compared` has, by subject, what the old one has and what the new one has."""
    found = [] if is_same_image else ["the image"]
    for subject, (before, after) in compared.items():
        if keys := sorted(key for key in {*before, *after} if before.get(key) != after.get(key)):
            found.append(f"{subject} ({listed(keys)})")
    return found
