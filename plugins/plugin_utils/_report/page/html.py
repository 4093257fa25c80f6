"""Makes results safe to put on a page."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence


def escaped(value: object) -> object:
    """The same data, with every string in it escaped."""
    if isinstance(value, str):
        return html.escape(value)
    if isinstance(value, Mapping):
        return {escaped(key): escaped(item) for key, item in value.items()}
    return [escaped(item) for item in value] if isinstance(value, Sequence) else value
