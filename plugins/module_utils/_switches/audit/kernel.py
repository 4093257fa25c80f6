"""Asks the kernel whether it audits, which needs no audit package on the host."""

from __future__ import annotations

import errno
import socket
import struct
from dataclasses import dataclass

_NETLINK_AUDIT = 9
_AUDIT_GET = 1000
_AUDIT_LIST_RULES = 1013
_NLM_F_REQUEST = 1
_HEADER = struct.Struct("=IHHII")


@dataclass(frozen=True)
class KernelStatus:
    # 0 off, 1 on, 2 on and locked.
    enabled: int
    # Of the program that takes the records; 0 for none.
    pid: int = 0
    rule_count: int = 0

    @property
    def locked(self) -> bool:
        return self.enabled == 2


def status() -> KernelStatus | None:
    """None where the kernel will not say: without root, or in a container."""
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_AUDIT) as link:
            link.settimeout(5)
            _send(link, _AUDIT_GET)
            reply = link.recv(4096)
            if _HEADER.unpack_from(reply)[1] != _AUDIT_GET:
                return None
            _, enabled, _, pid = struct.unpack_from("=IIII", reply, _HEADER.size)
            return KernelStatus(enabled, pid, _count_rules(link))
    except OSError as error:
        # A kernel without audit, or booted with audit=0, has no such socket.
        return KernelStatus(0) if error.errno == errno.EPROTONOSUPPORT else None


def _count_rules(link: socket.socket) -> int:
    _send(link, _AUDIT_LIST_RULES)
    count = 0
    while _HEADER.unpack_from(link.recv(65536))[1] == _AUDIT_LIST_RULES:
        count += 1
    return count


def _send(link: socket.socket, kind: int) -> None:
    link.sendto(_HEADER.pack(_HEADER.size, kind, _NLM_F_REQUEST, 1, 0), (0, 0))
