"""Asks the kernel whether it audits, which needs no audit package on the host."""

from __future__ import annotations

import errno
import socket
import struct

_NETLINK_AUDIT = 9
_AUDIT_GET = 1000
_NLM_F_REQUEST = 1
_HEADER = struct.Struct("=IHHII")


def enabled_flag() -> int | None:
    """0 off, 1 on, 2 on and locked. None where the kernel will not say: without root, or in a container."""
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_AUDIT) as link:
            link.settimeout(5)
            link.sendto(_HEADER.pack(_HEADER.size, _AUDIT_GET, _NLM_F_REQUEST, 1, 0), (0, 0))
            reply = link.recv(4096)
    except OSError as error:
        # A kernel without audit, or booted with audit=0, has no such socket.
        return 0 if error.errno == errno.EPROTONOSUPPORT else None
    if _HEADER.unpack_from(reply)[1] != _AUDIT_GET:
        return None
    # struct audit_status starts with a mask, then this flag.
    return int(struct.unpack_from("=II", reply, _HEADER.size)[1])
