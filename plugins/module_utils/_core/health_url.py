"""Checks a health URL without asking it. Apart from the check itself, so that planning loads no HTTP client."""

from __future__ import annotations

from typing import Sequence
from urllib.parse import urlsplit

from . import secrecy
from .errors import Refusal


def require_usable(url: str | None, option: str, validate_certs: bool, accept: Sequence[str]) -> None:
    url = (url or "").strip()
    if not url:
        return
    if not url.lower().startswith(("http://", "https://")):
        raise Refusal(f"{option} must begin with http:// or https://.")
    try:
        has_login = "@" in urlsplit(url).netloc
    except ValueError:
        raise Refusal(f"{option} is not a valid URL.") from None
    accepted = secrecy.UNVERIFIED_SERVER in (risk.strip().lower() for risk in accept)
    if has_login and not is_verified(url, validate_certs) and not accepted:
        raise secrecy.unverified(
            f"The user and password in {option}",
            "it is not on loopback, and no certificate is checked",
            "Use loopback, or https with hotpath_health_validate_certs=true",
        )


def is_verified(url: str, validate_certs: bool) -> bool:
    """Whether an Authorization header may go there."""
    return secrecy.is_loopback(url) or (validate_certs and urlsplit(url).scheme == "https")
