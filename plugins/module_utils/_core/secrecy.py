"""Where credentials may be sent, and what of a text may be shown."""

from __future__ import annotations

import ipaddress
import re
from typing import Sequence
from urllib.parse import urlsplit

from .errors import Refusal

UNVERIFIED_SERVER = "unverified_server"
_USER = re.compile(r"(?<=://)[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S+")


def without_credentials(text: str) -> str:
    """Tools quote the URL that they failed on."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


def is_loopback(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def unverified(secret: str, cause: str, remedy: str) -> Refusal:
    return Refusal(
        f"{secret} would go to a server that is not verified: {cause}. {remedy}. If you trust the network, add "
        f"{UNVERIFIED_SERVER} to hotpath_accept, or to the role's own accept list if that is set.",
        UNVERIFIED_SERVER,
    )


def require_usable_url(url: str | None, option: str, validate_certs: bool, accept: Sequence[str]) -> None:
    """For a health check. It is not asked, so that planning loads no HTTP client."""
    url = (url or "").strip()
    if not url:
        return
    if not url.lower().startswith(("http://", "https://")):
        raise Refusal(f"{option} must begin with http:// or https://.")
    try:
        has_login = "@" in urlsplit(url).netloc
    except ValueError:
        raise Refusal(f"{option} is not a valid URL.") from None
    accepted = UNVERIFIED_SERVER in (risk.strip().lower() for risk in accept)
    if has_login and not is_verified(url, validate_certs) and not accepted:
        raise unverified(
            f"The user and password in {option}",
            "it is not on loopback, and no certificate is checked",
            "Use loopback, or https with hotpath_health_validate_certs=true",
        )


def is_verified(url: str, validate_certs: bool) -> bool:
    """Whether an Authorization header may go there."""
    return is_loopback(url) or (validate_certs and urlsplit(url).scheme == "https")
