"""The text of daemon.json."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Any

from ...._core.errors import Refusal

MAX_CHARACTERS = 1_000_000


def parse(text: str | None, path: str) -> dict[str, Any]:
    """As the daemon reads it: a missing or empty file sets nothing, and a byte-order mark is skipped."""
    body = (text or "").lstrip("\ufeff").strip()
    if len(body) > MAX_CHARACTERS:
        raise Refusal(f"{path} is longer than {MAX_CHARACTERS:,} characters. Check that it is Docker's own file.")
    try:
        settings = json.loads(body or "{}", object_pairs_hook=_without_repeats)
        # What cannot be written back as it is must not pass: NaN, or bytes that are not UTF-8.
        json.dumps(settings, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise Refusal(
            f"{path} is not valid JSON in UTF-8 ({error}), so Docker would not start with it. "
            "Repair it first; JSON allows no comment and no comma before a closing bracket."
        ) from error
    if not isinstance(settings, dict):
        raise Refusal(f"{path} must hold a JSON object, such as {{}}. Repair it first.")
    return settings


def render(settings: dict[str, Any], like: str | None) -> str:
    indent = re.search(r'^([ \t]+)"', like or "", re.MULTILINE)
    return json.dumps(settings, ensure_ascii=False, indent=indent[1] if indent else 2) + "\n"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, dummy in pairs).items() if count > 1]:
        raise ValueError(f"the key {repeated[0]!r} appears twice")
    return dict(pairs)
