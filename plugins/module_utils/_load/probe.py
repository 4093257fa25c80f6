"""One request before the load: wrk takes a redirect for a success, and does not wait for a service to start."""

from __future__ import annotations

import http.client
import time
import urllib.error

from ansible.module_utils.urls import open_url

from .wrk import InvalidRun

_STARTING_UP = (502, 503)


def await_success(url: str, timeout: int, patience: int) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            # As wrk does: no proxy, no certificate check, no credentials from files.
            open_url(
                url, timeout=timeout, follow_redirects="none", use_proxy=False, validate_certs=False, use_netrc=False
            ).close()
            return
        except urllib.error.HTTPError as answer:
            if answer.code not in _STARTING_UP or time.monotonic() >= deadline:
                kind = "a redirect" if answer.code < 400 else "an error"
                raise InvalidRun(f"The URL answers {answer.code}, {kind}. Give one that answers 2xx.") from answer
        except (OSError, http.client.HTTPException) as error:
            if time.monotonic() >= deadline:
                raise InvalidRun(
                    f"The URL did not answer within {patience} seconds ({error}). "
                    "Check that the service runs, and that this host can reach it."
                ) from error
        time.sleep(0.2)
