"""The health check that a change must pass."""

from __future__ import annotations

import http.client
import time
import urllib.error

from ansible.module_utils.urls import open_url

_TIMEOUT_SECONDS = 5
_PAUSE_SECONDS = 2


def fault(url: str, retries: int = 0, seconds: float = 0) -> str | None:
    """Why the URL does not answer 200, after further attempts within so many seconds. None if it does."""
    deadline = time.monotonic() + seconds
    problem = _ask(url)
    for _ in range(retries):
        if problem is None or time.monotonic() + _PAUSE_SECONDS + _TIMEOUT_SECONDS > deadline:
            break
        time.sleep(_PAUSE_SECONDS)
        problem = _ask(url)
    return problem


def _ask(url: str) -> str | None:
    try:
        with open_url(url, timeout=_TIMEOUT_SECONDS, use_proxy=False, follow_redirects="safe") as answer:
            status = answer.getcode()
    except urllib.error.HTTPError as error:
        status = error.code
    except (OSError, ValueError, http.client.HTTPException) as error:
        return f"No answer ({error})"
    return None if status == 200 else f"Status code was {status} and not 200"
