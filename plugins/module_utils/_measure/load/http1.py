"""The probe's requests over HTTP/1.1."""

from __future__ import annotations

import http.client
import ssl
from dataclasses import replace
from typing import Iterator

from .answer import Reply, scan, seconds_left
from .gate import Gate
from .request import HttpRequest


class Client:
    def __init__(self, gate: Gate, keepalive: bool) -> None:
        self._gate, self._keepalive = gate, keepalive
        self._connection: http.client.HTTPConnection | None = None

    def ask(self, request: HttpRequest, deadline: float) -> Reply:
        if self._connection is None:
            return self._exchange(request, deadline)
        try:
            return self._exchange(request, deadline)
        except (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            # A server may close a kept connection at any time, and clients then ask again.
            return replace(self._exchange(request, deadline), hangs_up=True)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _exchange(self, request: HttpRequest, deadline: float) -> Reply:
        connection = self._connection = self._connection or self._connect(request, deadline)
        keep = False
        try:
            wire = connection.sock
            wire.settimeout(seconds_left(deadline))
            connection.request(request.method, request.target, request.body, request.http1_headers(self._keepalive))
            wire.settimeout(seconds_left(deadline))
            with connection.getresponse() as answer:
                ends_at_close = answer.length is None and not answer.chunked

                def chunks() -> Iterator[bytes]:
                    while not answer.isclosed() and answer.length != 0:
                        wire.settimeout(seconds_left(deadline))
                        yield answer.read1(2**16)
                    if answer.length:
                        raise ConnectionAbortedError("its response was cut short")

                body = scan(chunks(), request.expect)
            keep = self._keepalive and not answer.will_close
            unannounced = not self._keepalive and not answer.will_close
            return Reply(answer.status, *body, answer.will_close, ends_at_close or unannounced)
        finally:
            if not keep:
                self.close()

    def _connect(self, request: HttpRequest, deadline: float) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(request.authority)
        # It must never open one of its own, past the gate.
        connection.sock, connection.auto_open = self._gate.connect(request, deadline), 0
        return connection
