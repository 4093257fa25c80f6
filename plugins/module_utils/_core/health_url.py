"""Checks a health URL without asking it. Apart from the check itself, so that planning loads no HTTP client."""

from __future__ import annotations

from .errors import Refusal


def require_usable(url: str | None, option: str) -> None:
    if url and url.strip() and not url.strip().lower().startswith(("http://", "https://")):
        raise Refusal(f"{option} must begin with http:// or https://.")
