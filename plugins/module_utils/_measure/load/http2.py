"""The probe's requests over HTTP/2, which Python lacks. One to a connection, so that no header table is needed.

curl would take 30 times the CPU time from the load beside it, in every slice. nghttp checks no certificate, and takes
headers only as arguments.
"""

from __future__ import annotations

import contextlib
import re
import socket
import ssl
import struct
from typing import Iterator

from ..._core.errors import Refusal
from .answer import Reply, scan, seconds_left
from .gate import Gate
from .request import HttpRequest

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW, _CONTINUATION = 0, 1, 3, 4, 6, 8, 9
_END_STREAM, _ACK, _END_HEADERS, _PADDED, _PRIORITY = 1, 1, 4, 8, 32
_TABLE_SIZE, _PUSH, _INITIAL_WINDOW = 1, 2, 4
_FRAME_BYTES, _FIRST_WINDOW, _LARGEST_WINDOW = 2**14, 2**16 - 1, 2**31 - 1
# From HPACK's static table and its Huffman code.
_STATUSES = {8: 200, 9: 204, 10: 206, 11: 304, 12: 400, 13: 404, 14: 500}
_DIGITS = {f"{digit:05b}" if digit < 3 else f"{digit + 22:06b}": str(digit) for digit in range(10)}


class NotHttp2(Refusal):
    def __init__(self) -> None:
        super().__init__("The server does not speak HTTP/2 at this URL. Enable it there, or set http_version to 1.1.")


class Client:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def ask(self, request: HttpRequest, deadline: float) -> Reply:
        with contextlib.closing(self._gate.connect(request, deadline)) as wire:
            if isinstance(wire, ssl.SSLSocket) and wire.selected_alpn_protocol() != "h2":
                raise NotHttp2
            stream = _Stream(wire, request.body or b"", deadline)
            stream.open(header_block(request))
            body = scan(stream.chunks(), request.expect)
            return Reply(stream.status, *body)

    def close(self) -> None:
        """No connection outlasts its request."""


class _Stream:
    def __init__(self, wire: socket.socket, body: bytes, deadline: float) -> None:
        self.status = 0
        self._wire, self._unsent, self._deadline = wire, memoryview(body), deadline
        # What may still be sent, on the connection and on the stream.
        self._credit = [_FIRST_WINDOW, _FIRST_WINDOW]
        self._initial_window = _FIRST_WINDOW

    def open(self, block: bytes) -> None:
        settings = struct.pack("!HIHIHI", _TABLE_SIZE, 0, _PUSH, 0, _INITIAL_WINDOW, _LARGEST_WINDOW)
        more = struct.pack("!I", _LARGEST_WINDOW - _FIRST_WINDOW)
        self._send(_PREFACE + _frame(_SETTINGS, 0, 0, settings) + _frame(_WINDOW, 0, 0, more))
        head = self._receive(9)
        if head[3] != _SETTINGS or head[0]:
            raise NotHttp2
        self._obey(*self._rest_of(head))
        for start in range(0, len(block), _FRAME_BYTES):
            flags = _END_HEADERS if start + _FRAME_BYTES >= len(block) else 0
            flags |= 0 if start or self._unsent else _END_STREAM
            self._send(_frame(_CONTINUATION if start else _HEADERS, flags, 1, block[start : start + _FRAME_BYTES]))

    def chunks(self) -> Iterator[bytes]:
        while True:
            while self._unsent and min(self._credit) > 0:
                size = min(*self._credit, _FRAME_BYTES, len(self._unsent))
                part, self._unsent = self._unsent[:size], self._unsent[size:]
                self._credit = [credit - size for credit in self._credit]
                self._send(_frame(_DATA, 0 if self._unsent else _END_STREAM, 1, bytes(part)))
            kind, flags, stream, payload = self._rest_of(self._receive(9))
            if kind not in (_DATA, _HEADERS):
                self._obey(kind, flags, stream, payload)
                continue
            if flags & _PADDED and payload:
                payload = payload[1 : len(payload) - payload[0]]
            if kind == _DATA:
                yield payload
            elif self.status < 200:
                self.status = status_of(payload[5:] if flags & _PRIORITY else payload)
            if flags & _END_STREAM:
                return

    def _obey(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if kind == _RESET:
            raise ConnectionResetError("it reset the request")
        if kind == _WINDOW:
            self._credit[bool(stream)] += int.from_bytes(payload, "big")
        elif kind == _PING and not flags & _ACK:
            self._send(_frame(_PING, _ACK, 0, payload))
        elif kind == _SETTINGS and not flags & _ACK:
            settings = dict(struct.iter_unpack("!HI", payload[: len(payload) // 6 * 6]))
            window = settings.get(_INITIAL_WINDOW, self._initial_window)
            self._credit[1] += window - self._initial_window
            self._initial_window = window
            self._send(_frame(_SETTINGS, _ACK, 0, b""))

    def _rest_of(self, head: bytes) -> tuple[int, int, int, bytes]:
        return head[3], head[4], int.from_bytes(head[5:], "big"), self._receive(int.from_bytes(head[:3], "big"))

    def _send(self, data: bytes) -> None:
        self._wire.settimeout(seconds_left(self._deadline))
        self._wire.sendall(data)

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            self._wire.settimeout(seconds_left(self._deadline))
            part = self._wire.recv(size - len(data))
            if not part:
                raise ConnectionResetError("it closed the connection, and may not speak HTTP/2")
            data += part
        return data


def header_block(request: HttpRequest) -> bytes:
    headers = {name.lower(): value for name, value in request.http2_headers().items()}
    authority = headers.pop("host", request.authority)
    fields = {":method": request.method, ":scheme": request.scheme, ":authority": authority, ":path": request.target}
    length = {} if request.body is None else {"content-length": str(len(request.body))}
    return b"".join(b"\0" + _literal(name) + _literal(value) for name, value in {**fields, **headers, **length}.items())


def status_of(block: bytes) -> int:
    """The status is an answer's first field. Only changes of the table's size may stand before it."""
    field = re.sub(rb"\A(?:[\x20-\x3e]|\x3f[\x80-\xff]*[\x00-\x7f])*", b"", block)
    try:
        if field[0] & 0x80:
            return _STATUSES[field[0] & 0x7F]
        # The name is a number, or is spelled out.
        value = field[1:] if field[0] & (0x3F if field[0] & 0x40 else 0x0F) else field[2 + (field[1] & 0x7F) :]
        text = value[1 : 1 + (value[0] & 0x7F)]
        if not value[0] & 0x80:
            return int(text)
        bits = "".join(f"{byte:08b}" for byte in text)
        return int("".join(_DIGITS[code] for code in re.findall("|".join(_DIGITS), bits)[:3]))
    except (LookupError, ValueError):
        raise ConnectionAbortedError("its response has no status") from None


def _literal(text: str) -> bytes:
    if len(text) < 127:
        return bytes([len(text)]) + text.encode()
    length, rest = [127], len(text) - 127
    while rest >= 128:
        length.append(rest % 128 + 128)
        rest //= 128
    return bytes([*length, rest]) + text.encode()


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload
