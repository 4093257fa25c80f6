"""Which of a host's ports answer the controller. The host's own requests cross neither its firewall nor its NAT."""

from __future__ import annotations

import contextlib
import ipaddress
import socket
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ...module_utils._core.errors import listed
from ...module_utils._system.network import socket_parser
from .._ansible.remote import Remote

CLOSED_PORTS = "closed_ports"
# Tried on every host, since a redirect from them can stand in any firewall's tables.
_WEB_PORTS = (80, 443)
# The lowest ones are tried.
_MOST_PORTS = 200
# Long enough for a SYN that is lost to be sent again.
_TIMEOUT_SECONDS = 1.5
_PAUSE_SECONDS = 2
_LISTENING = "cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep ' 0A '"
_BYTE_ORDER = "printf '\\1\\0' | od -An -d"


class Port(NamedTuple):
    address: str
    number: int


def answering(remote: Remote, forwarded: Sequence[int] = ()) -> list[Port]:
    """Of those that it listens on or forwards. SSH's is left out, since some firewalls count connections to it."""
    if not remote.is_ssh:
        return []
    # become clears the environment.
    printed = remote.shell(f'echo "$SSH_CONNECTION" $({_BYTE_ORDER}); {_LISTENING}; true', as_root=False)
    *connection, one = printed.partition("\n")[0].split()
    listeners = socket_parser.parse("tcp", printed, "little" if one == "1" else "big")
    numbers = {*_WEB_PORTS, *forwarded, *(listener.port for listener in listeners if not listener.is_local)}
    numbers -= set(map(int, connection[3:]))
    addresses = _addresses(remote.address, connection)
    return _open([Port(address, number) for address in addresses for number in sorted(numbers)[:_MOST_PORTS]])


def fault(before: Sequence[Port], retries: int) -> str | None:
    """Which of them no longer answer, after so many further attempts."""
    closed = list(before)
    for attempt in range(retries + 1):
        time.sleep(_PAUSE_SECONDS if attempt else 0)
        reached = _open(closed)
        if not (closed := [port for port in closed if port not in reached]):
            return None
    names = listed([f"port {port.number} of {port.address}" for port in closed])
    return f"{names} answered before the change, and not after it"


def with_way_out(fault: str) -> str:
    return f"{fault}. If you meant to close it, add {CLOSED_PORTS} to accept (hotpath_accept in the playbooks)"


def _addresses(name: str, connection: Sequence[str]) -> list[str]:
    """Those that the inventory names, and that of the SSH connection unless a jump host or NAT lies in between."""
    found = []
    with contextlib.suppress(OSError):
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]
    if connection and _own_address_towards(connection[2]) == connection[0]:
        found.append(connection[2])
    return [address for address in dict.fromkeys(found) if not ipaddress.ip_address(address).is_loopback]


def _own_address_towards(address: str) -> str | None:
    """It asks the routing table, and sends nothing."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))
        return str(probe.getsockname()[0])
    return None


def _open(ports: Iterable[Port]) -> list[Port]:
    with ThreadPoolExecutor(_MOST_PORTS) as pool:
        return [port for port in pool.map(_if_open, ports) if port]


def _if_open(port: Port) -> Port | None:
    with contextlib.suppress(OSError), socket.create_connection(port, _TIMEOUT_SECONDS):
        return port
    return None
