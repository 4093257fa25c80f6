"""Asks nf_tables for two things that its tools cannot do.

One is to list tables where nft is not installed. The other is to delete a table only if no rule has changed since it
was read. iptables-restore cannot even delete one: up to 1.8.5 it makes the built-in chains again.
"""

from __future__ import annotations

import errno
import os
import socket
import struct
from typing import Iterator, Sequence

from ..._core.errors import HostError

_NETLINK_NETFILTER, _SUBSYSTEM = 12, 10
_GET_TABLE, _DELETE_TABLE, _GET_GENERATION = (_SUBSYSTEM << 8 | number for number in (1, 2, 16))
_ERROR, _DONE, _BATCH_BEGIN, _BATCH_END = 2, 3, 16, 17
_REQUEST, _ACKNOWLEDGE, _DUMP = 1, 4, 0x300
_FAMILIES = {"ip": 2, "ip6": 10}
_HEADER, _ATTRIBUTE = struct.Struct("=IHHII"), struct.Struct("=HH")
# A table's name, a generation's number and a batch's generation each have this number.
_FIRST_ATTRIBUTE = 1


def tables(family: str) -> list[str]:
    """Empty where the kernel has no nf_tables."""
    try:
        return [name.rstrip(b"\0").decode() for name in _ask(_message(_GET_TABLE, _DUMP, _FAMILIES[family]))]
    except OSError as error:
        if error.errno in (errno.EPROTONOSUPPORT, errno.EINVAL, errno.EAFNOSUPPORT):
            return []
        raise HostError(f"Could not list the nftables tables: {error.strerror}.") from error


def generation() -> bytes:
    """It changes with every change of any table."""
    try:
        return _ask(_message(_GET_GENERATION, _ACKNOWLEDGE))[0]
    except OSError as error:
        raise HostError(f"Could not ask nf_tables for its generation: {error.strerror}.") from error


def delete(going: Sequence[tuple[str, str]], unchanged_since: bytes) -> bool:
    """Deletes tables, each a family and a name, in one transaction. False, with none deleted, after any change."""
    batch = [
        _message(_BATCH_BEGIN, value=unchanged_since),
        *(_message(_DELETE_TABLE, _ACKNOWLEDGE, _FAMILIES[family], f"{name}\0".encode()) for family, name in going),
        _message(_BATCH_END),
    ]
    try:
        _ask(b"".join(batch), answers=len(going))
    except OSError as error:
        if error.errno == errno.ERESTART:
            return False
        names = ", ".join(" ".join(table) for table in going)
        raise HostError(f"Could not delete the nftables table {names}: {error.strerror}.") from error
    return True


def _message(kind: int, flags: int = 0, family: int = 0, value: bytes = b"") -> bytes:
    body = struct.pack(">BBH", family, 0, _SUBSYSTEM if kind in (_BATCH_BEGIN, _BATCH_END) else 0)
    if value:
        body += _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), _FIRST_ATTRIBUTE) + value.ljust(
            _padded(len(value)), b"\0"
        )
    return _HEADER.pack(_HEADER.size + len(body), kind, _REQUEST | flags, 1, 0) + body


def _ask(request: bytes, answers: int = 1) -> list[bytes]:
    """The first attribute of each reply, until so many answers have ended."""
    values = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as link:
        link.settimeout(30)
        link.send(request)
        while answers > 0:
            for kind, body in _records(link.recv(1 << 16), _HEADER):
                if kind not in (_ERROR, _DONE):
                    values.append(dict(_records(body[4:], _ATTRIBUTE))[_FIRST_ATTRIBUTE])
                    continue
                answers -= 1
                (code,) = struct.unpack_from("=i", body)
                if code:
                    raise OSError(-code, os.strerror(-code))
    return values


def _records(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    while data:
        length, kind = header.unpack_from(data)[:2]
        yield kind, data[header.size : length]
        data = data[_padded(length) :]


def _padded(length: int) -> int:
    return length + -length % 4
