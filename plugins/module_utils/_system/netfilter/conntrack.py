"""Deletes entries of the kernel's connection tracking. Few hosts have the program for that."""

from __future__ import annotations

import errno
import ipaddress
import socket
import struct
from typing import Collection

from ..._core.errors import HostError
from ..._core.netlink import ACKNOWLEDGE, DUMP, ask, attribute, attributes, message

_NETLINK_NETFILTER = 12
_GET, _DELETE = 1 << 8 | 1, 1 << 8 | 2
_FAMILIES = {"ip": socket.AF_INET, "ip6": socket.AF_INET6}
_NESTED = 0x8000
# An entry's first direction, the addresses in that, and what is known of its protocol, of TCP, and of TCP's state.
_TUPLE, _ADDRESSES, _PROTOCOL, _TCP, _STATE = _NESTED | 1, _NESTED | 1, _NESTED | 4, _NESTED | 1, 1
_TIME_WAIT, _CLOSE = b"\x07", b"\x08"


def forget_between(family: str, addresses: Collection[str]) -> None:
    """The open TCP connections that have both ends among these."""
    packed, header = (
        {ipaddress.ip_address(one).packed for one in addresses},
        struct.pack(">BBH", _FAMILIES[family], 0, 0),
    )
    try:
        entries = (attributes(body[4:]) for body in ask(_NETLINK_NETFILTER, message(_GET, DUMP, header)))
        for ends in [entry[_TUPLE] for entry in entries if _is_open_between(entry, packed)] if packed else []:
            _delete(header, ends)
    except OSError as error:
        raise HostError(f"Could not clear the containers' tracked connections: {error.strerror}.") from error


def _is_open_between(entry: dict[int, bytes], addresses: set[bytes]) -> bool:
    state = attributes(attributes(entry.get(_PROTOCOL, b"")).get(_TCP, b"")).get(_STATE)
    return state not in (None, _TIME_WAIT, _CLOSE) and addresses >= {
        *attributes(attributes(entry[_TUPLE])[_ADDRESSES]).values()
    }


def _delete(header: bytes, ends: bytes) -> None:
    try:
        list(ask(_NETLINK_NETFILTER, message(_DELETE, ACKNOWLEDGE, header + attribute(_TUPLE, ends))))
    except OSError as error:
        # It may have ended meanwhile.
        if error.errno != errno.ENOENT:
            raise
