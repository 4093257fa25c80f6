"""Single requests beside the load: wrk misses redirects and a frozen service, and no tool waits for one to start."""

from __future__ import annotations

import contextlib
import http.client
import socket
import ssl
import threading
import time
from typing import Iterator

from .request import HttpRequest
from .run import InvalidRun, Load

_STARTING_UP = (502, 503)
_NO_ANSWER = (OSError, http.client.HTTPException)
_PAUSE = 0.2


def await_success(load: Load, patience: int) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            with contextlib.closing(_connect(load)) as connection:
                status = _status(connection, load.request)
        except _NO_ANSWER as error:
            if time.monotonic() >= deadline:
                # The text of an HTTPException may quote the request.
                cause = error if isinstance(error, OSError) else "its answer is not HTTP"
                raise InvalidRun(
                    f"The URL did not answer within {patience} seconds ({cause}). "
                    "Check that the service runs, and that this host can reach it."
                ) from None
        else:
            if 200 <= status < 300:
                return
            if status not in _STARTING_UP or time.monotonic() >= deadline:
                kind = "a redirect" if 300 <= status < 400 else "an error"
                patient = " If the service was still starting, raise startup_timeout." if status in _STARTING_UP else ""
                raise InvalidRun(
                    f"The URL answers {status}, {kind}. Give a request that is answered with 2xx.{patient}"
                )
        time.sleep(_PAUSE)


@contextlib.contextmanager
def watching(load: Load) -> Iterator[dict[str, int]]:
    """Asks five times a second, and counts redirects and timeouts. Other failures are the tool's to count."""
    seen = {"redirect": 0, "timeout": 0}
    done = threading.Event()
    connection = _connect(load)

    def watch() -> None:
        while not done.wait(_PAUSE):
            try:
                seen["redirect"] += 300 <= _status(connection, load.request) < 400
            except _NO_ANSWER as error:
                seen["timeout"] += isinstance(error, (socket.timeout, TimeoutError))
                connection.close()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join(load.timeout)
        seen["timeout"] += watcher.is_alive()
        connection.close()


def _connect(load: Load) -> http.client.HTTPConnection:
    if load.request.scheme == "http":
        return http.client.HTTPConnection(load.request.authority, timeout=load.timeout)
    # The load tools check no certificate either.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return http.client.HTTPSConnection(load.request.authority, timeout=load.timeout, context=context)


def _status(connection: http.client.HTTPConnection, request: HttpRequest) -> int:
    connection.request(request.method, request.target, request.body, request.headers)
    answer = connection.getresponse()
    deadline = time.monotonic() + (connection.timeout or 0)
    while answer.read1(2**16):
        if time.monotonic() > deadline:
            raise TimeoutError("its answer does not end")
    answer.close()
    return answer.status
