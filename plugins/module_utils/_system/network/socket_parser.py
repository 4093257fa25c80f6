"""The listening sockets in /proc/PID/net/tcp and its like."""

from __future__ import annotations

import ipaddress
from typing import NamedTuple

TABLES = ("tcp", "tcp6", "udp", "udp6")
WILDCARDS = ("0.0.0.0", "::")
# LISTEN, and for UDP not connected.
_WAITING = {"tcp": "0A", "udp": "07"}


class Listener(NamedTuple):
    protocol: str
    address: str
    port: int
    inode: int = 0

    @property
    def name(self) -> str:
        return f"{self.port}/{self.protocol}"

    @property
    def is_local(self) -> bool:
        return ipaddress.ip_address(self.address).is_loopback

    @property
    def families(self) -> tuple[str, ...]:
        """The kernel does not show whether one on :: takes IPv4 too, so it may."""
        return ("ip", "ip6") if self.address == "::" else (family_of(self.address),)

    def clashes_with(self, other: Listener) -> bool:
        anywhere = self.address in WILDCARDS or other.address in WILDCARDS
        meets = self.address == other.address or (anywhere and not set(self.families).isdisjoint(other.families))
        return self.name == other.name and meets


def family_of(address: str) -> str:
    return "ip6" if ":" in address else "ip"


def parse(table: str, text: str, byte_order: str) -> list[Listener]:
    protocol, found = table[:3], []
    for fields in map(str.split, text.splitlines()[1:]):
        if fields[3] == _WAITING[protocol]:
            address, dummy, port = fields[1].partition(":")
            found.append(Listener(protocol, _address(address, byte_order), int(port, 16), int(fields[9])))
    return found


def _address(printed: str, byte_order: str) -> str:
    """The kernel prints each 32 bits as a number of its own."""
    words = [bytes.fromhex(printed[start : start + 8]) for start in range(0, len(printed), 8)]
    address = ipaddress.ip_address(b"".join(word[::-1] if byte_order == "little" else word for word in words))
    return str(getattr(address, "ipv4_mapped", None) or address)
