"""Asks nf_tables for two things that its tools cannot do.

One is to list tables where nft is not installed. The other is to delete a table only if no rule has changed since it
was read. iptables-restore cannot even delete one: up to 1.8.5 it makes the built-in chains again.
"""

from __future__ import annotations

import errno
import struct
from typing import Sequence

from ..._core.errors import HostError
from ..._core.netlink import ACKNOWLEDGE, DUMP, ask, attribute, attributes, message

_NETLINK_NETFILTER, _SUBSYSTEM = 12, 10
_GET_TABLE, _DELETE_TABLE, _GET_GENERATION = (_SUBSYSTEM << 8 | number for number in (1, 2, 16))
_BATCH_BEGIN, _BATCH_END = 16, 17
_FAMILIES = {"ip": 2, "ip6": 10}
# A table's name, a generation's number and a batch's generation each have this number.
_FIRST_ATTRIBUTE = 1


def tables(family: str) -> list[str]:
    """Empty where the kernel has no nf_tables."""
    try:
        return [name.rstrip(b"\0").decode() for name in _ask(_message(_GET_TABLE, DUMP, _FAMILIES[family]))]
    except OSError as error:
        if error.errno in (errno.EPROTONOSUPPORT, errno.EINVAL, errno.EAFNOSUPPORT):
            return []
        raise HostError(f"Could not list the nftables tables: {error.strerror}.") from error


def generation() -> bytes:
    """It changes with every change of any table."""
    try:
        return _ask(_message(_GET_GENERATION, ACKNOWLEDGE))[0]
    except OSError as error:
        raise HostError(f"Could not ask nf_tables for its generation: {error.strerror}.") from error


def delete(going: Sequence[tuple[str, str]], unchanged_since: bytes) -> bool:
    """Deletes tables, each a family and a name, in one transaction. False, with none deleted, after any change."""
    batch = [
        _message(_BATCH_BEGIN, value=unchanged_since),
        *(_message(_DELETE_TABLE, ACKNOWLEDGE, _FAMILIES[family], f"{name}\0".encode()) for family, name in going),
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
    return message(kind, flags, body + (attribute(_FIRST_ATTRIBUTE, value) if value else b""))


def _ask(request: bytes, answers: int = 1) -> list[bytes]:
    return [attributes(body[4:])[_FIRST_ATTRIBUTE] for body in ask(_NETLINK_NETFILTER, request, answers)]
