"""What the kernel knows of another process's TCP connections, as ss asks it. See sock_diag(7)."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
from dataclasses import dataclass
from typing import Iterator

from ..._core.errors import HostError

_SOCK_DIAG, _BY_FAMILY, _DUMP, _ERROR, _DONE, _INFO = 4, 20, 0x301, 2, 3, 2
_ESTABLISHED_OR_CONNECTING = 0b110


@dataclass(frozen=True)
class Connection:
    # Since it last got any data. Very long while it is being made.
    silent_seconds: float
    received_bytes: int
    unread_bytes: int


def inodes_of(pid: int) -> set[int]:
    inodes = set()
    with contextlib.suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                if (link := os.readlink(f"/proc/{pid}/fd/{name}")).startswith("socket:["):
                    inodes.add(int(link[8:-1]))
    return inodes


def connections(inodes: set[int]) -> dict[int, Connection]:
    found = {}
    try:
        for message in (*_dump(socket.AF_INET), *_dump(socket.AF_INET6)):
            unread, _, _, inode = struct.unpack_from("4I", message, 56)
            if inode in inodes:
                info = _attribute(message[72:], _INFO)
                (silent,), (received,) = struct.unpack_from("I", info, 52), struct.unpack_from("Q", info, 128)
                found[inode] = Connection(silent / 1000, received, unread)
    except (OSError, struct.error) as error:
        raise HostError(
            f"The kernel does not show h2load's connections ({error}), so a request that hangs would go unseen. "
            "Load the module tcp_diag, or set tool to wrk."
        ) from error
    return found


def _dump(family: int) -> Iterator[bytes]:
    wanted = (family, socket.IPPROTO_TCP, 1 << _INFO - 1, _ESTABLISHED_OR_CONNECTING)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as wire:
        wire.send(struct.pack("IHH8xBBBxI48x", 72, _BY_FAMILY, _DUMP, *wanted))
        while True:
            data, at = wire.recv(2**16), 0
            while at < len(data):
                size, kind = struct.unpack_from("IH", data, at)
                if kind in (_DONE, _ERROR):
                    if number := -struct.unpack_from("i", data, at + 16)[0]:
                        raise OSError(number, os.strerror(number))
                    return
                yield data[at + 16 : at + size]
                at += size + -size % 4


def _attribute(data: bytes, wanted: int) -> bytes:
    while True:
        size, kind = struct.unpack_from("HH", data)
        if kind == wanted:
            return data[4:size]
        data = data[size + -size % 4 :]
