"""The health check that a change must pass."""

from __future__ import annotations

import http.client
import ssl
import time
import urllib.error
from urllib.parse import urljoin, urlsplit

from ansible.module_utils.urls import open_url

from .secrecy import is_verified

_TIMEOUT_SECONDS = 5
_PAUSE_SECONDS = 2
_MOST_REDIRECTS = 2


def fault(url: str, validate_certs: bool, retries: int = 0, seconds: float = 0) -> str | None:
    """Why the URL does not answer 200, after further attempts within so many seconds. None if it does."""
    deadline = time.monotonic() + seconds
    problem = _ask(url, validate_certs)
    for dummy in range(retries):
        if problem is None or time.monotonic() + _PAUSE_SECONDS + _TIMEOUT_SECONDS > deadline:
            break
        time.sleep(_PAUSE_SECONDS)
        problem = _ask(url, validate_certs)
    return problem


def _ask(url: str, validate_certs: bool, redirects: int = _MOST_REDIRECTS) -> str | None:
    """No message holds the URL, which may have a token in it."""
    options = {"timeout": _TIMEOUT_SECONDS, "use_proxy": False, "validate_certs": validate_certs}
    try:
        with open_url(url, follow_redirects="none", use_netrc=is_verified(url, validate_certs), **options) as answer:
            status = answer.getcode()
    except urllib.error.HTTPError as error:
        status, target = error.code, urljoin(url, error.headers.get("Location", ""))
        if 300 <= status < 400:
            if redirects and _page(target) == _page(url):
                return _ask(target, validate_certs, redirects - 1)
            return f"It returns {status}, a redirect to another page. If that page is the one to check, name its URL"
    except (ValueError, http.client.InvalidURL):
        return "The URL is not valid"
    except http.client.HTTPException:
        # Its text may be the request, sent back.
        return "No answer in HTTP"
    except OSError as error:
        if isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
            return (
                f"No answer ({error}). Have its issuer trusted or, if the URL holds no secret or is on loopback, "
                "set hotpath_health_validate_certs=false"
            )
        return f"No answer ({error})"
    return None if status == 200 else f"Status code was {status} and not 200"


def _page(url: str) -> tuple[str | None, str]:
    """The same for https in place of http, and with a slash at the end."""
    parts = urlsplit(url)
    return parts.hostname, parts.path.rstrip("/")
