"""Whether the kernel still tracks this host's connections. A loaded module does not tell, so one is opened."""

from __future__ import annotations

import errno
import socket

# The kernel answers this option from the connection's entry in the tracking table.
_ORIGINAL_DESTINATION = 80
_LOOPBACKS = ((socket.AF_INET, "127.0.0.1", socket.IPPROTO_IP), (socket.AF_INET6, "::1", socket.IPPROTO_IPV6))


def is_active() -> bool | None:
    """None where no connection could be opened."""
    answers = [_is_tracked(*loopback) for loopback in _LOOPBACKS]
    return True if any(answers) else answers[0]


def _is_tracked(family: int, address: str, level: int) -> bool | None:
    try:
        with socket.socket(family) as server, socket.socket(family) as client:
            server.bind((address, 0))
            server.listen()
            client.settimeout(1)
            client.connect(server.getsockname())
            client.getsockopt(level, _ORIGINAL_DESTINATION, 28)
    except OSError as error:
        return False if error.errno in (errno.ENOENT, errno.ENOPROTOOPT) else None
    return True
