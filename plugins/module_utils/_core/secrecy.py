"""Where credentials may be sent, and what of a text may be shown."""

from __future__ import annotations

import ipaddress
import re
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
