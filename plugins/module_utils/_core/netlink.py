"""The framing of questions to the kernel. See netlink(7)."""

from __future__ import annotations

import os
import socket
import struct
from typing import Iterator

ACKNOWLEDGE, DUMP = 4, 0x300
_REQUEST, _ERROR, _DONE = 1, 2, 3
_HEADER, _ATTRIBUTE = struct.Struct("=IHHII"), struct.Struct("=HH")


def message(kind: int, flags: int, body: bytes) -> bytes:
    return _HEADER.pack(_HEADER.size + len(body), kind, _REQUEST | flags, 1, 0) + body


def attribute(kind: int, value: bytes) -> bytes:
    return _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)


def attributes(data: bytes) -> dict[int, bytes]:
    return dict(_records(data, _ATTRIBUTE))


def ask(protocol: int, request: bytes, answers: int = 1) -> Iterator[bytes]:
    """The body of each reply, until so many answers have ended."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as link:
        link.settimeout(30)
        link.send(request)
        while answers > 0:
            for kind, body in _records(link.recv(1 << 16), _HEADER):
                if kind not in (_ERROR, _DONE):
                    yield body
                    continue
                answers -= 1
                # A list of audit rules ends without a code.
                if body and (code := -struct.unpack_from("=i", body)[0]):
                    raise OSError(code, os.strerror(code))


def _records(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    while data:
        length, kind = header.unpack_from(data)[:2]
        yield kind, data[header.size : length]
        data = data[length + -length % 4 :]
