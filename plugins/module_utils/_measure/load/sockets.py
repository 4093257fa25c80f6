"""What the kernel knows of another process's TCP connections, as ss asks it. See sock_diag(7)."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
from dataclasses import dataclass
from typing import Iterator

from ..._core import netlink
from ..._core.errors import HostError

_SOCK_DIAG, _BY_FAMILY, _INFO = 4, 20, 2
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
            unread, dummy, dummy, inode = struct.unpack_from("4I", message, 56)
            if inode in inodes:
                info = netlink.attributes(message[72:])[_INFO]
                (silent,), (received,) = struct.unpack_from("I", info, 52), struct.unpack_from("Q", info, 128)
                found[inode] = Connection(silent / 1000, received, unread)
    except (OSError, KeyError, struct.error) as error:
        raise HostError(
            f"The kernel does not show h2load's connections ({error}), so a request that hangs would go unseen. "
            "Load the module tcp_diag, or set tool to wrk."
        ) from error
    return found


def _dump(family: int) -> Iterator[bytes]:
    wanted = (family, socket.IPPROTO_TCP, 1 << _INFO - 1, _ESTABLISHED_OR_CONNECTING)
    return netlink.ask(_SOCK_DIAG, netlink.message(_BY_FAMILY, netlink.DUMP, struct.pack("BBBxI48x", *wanted)))
