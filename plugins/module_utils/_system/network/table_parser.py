"""The tables under /proc/net."""

from __future__ import annotations

from typing import Iterator

_ALL_PROTOCOLS = "0003"
_REJECTS, _ADDRCONF = 0x200, 0x40000
_WAYS = {
    "InReceives": "received", "InDelivers": "delivered", "OutRequests": "sent",
    "ForwDatagrams": "forwarded", "OutForwDatagrams": "forwarded",
}  # fmt: skip


def default_device(routes: str, ipv6_routes: str) -> str | None:
    """That of the default route with the lowest metric. IPv6 counts only where IPv4 has none."""
    ipv4 = [(int(row[6]), row[0], row[3]) for row in _rows(routes, 1) if row[1] == row[7] == "00000000"]
    ipv6 = [(int(row[5], 16), row[9], row[8]) for row in _rows(ipv6_routes, 0) if row[1] == "00" and row[9:]]
    for candidates in (ipv4, ipv6):
        if usable := [one for one in candidates if not int(one[2], 16) & _REJECTS and one[1] not in ("lo", "*")]:
            return min(usable)[1]
    return None


def is_advertised(ipv6_routes: str) -> bool:
    """Whether the kernel has taken a route from a router's advertisement."""
    return any(int(row[8], 16) & _ADDRCONF for row in _rows(ipv6_routes, 0))


def all_protocol_sockets(text: str) -> dict[int, int]:
    """By inode, the index of the device that each listens on, or 0 for all devices."""
    return {int(row[8]): int(row[4]) for row in _rows(text, 1) if row[3] == _ALL_PROTOCOLS and row[5] == "1"}


def sent_bytes(text: str) -> dict[str, int]:
    return {name: int(counts[8]) for name, counts in _devices(text)}


def packets(text: str) -> dict[str, tuple[int, int]]:
    """Received and sent."""
    return {name: (int(counts[1]), int(counts[9])) for name, counts in _devices(text)}


def ip_packets(snmp: str, snmp6: str) -> dict[tuple[str, str], int]:
    """By family and way. Those that the card has merged or will split count once, as for the firewall."""
    ipv4 = (("ip", *pair) for pair in zip(*(row[1:] for row in _rows(snmp, 0) if row[:1] == ["Ip:"])))
    ipv6 = (("ip6", row[0][len("Ip6") :], row[1]) for row in _rows(snmp6, 0) if row and row[0].startswith("Ip6"))
    return {(family, _WAYS[name]): int(count) for family, name, count in (*ipv4, *ipv6) if name in _WAYS}


def tracking_failures(text: str) -> int:
    """From stat/nf_conntrack, which has a row for each CPU."""
    columns = zip(*_rows(text, 0))
    return sum(int(count, 16) for name, *counts in columns if name == "early_drop" for count in counts)


def _devices(text: str) -> Iterator[tuple[str, list[str]]]:
    """From /proc/net/dev."""
    lines = (line.rpartition(":") for line in text.splitlines())
    return ((name.strip(), counts.split()) for name, found, counts in lines if found)


def _rows(text: str, headings: int) -> Iterator[list[str]]:
    return map(str.split, text.splitlines()[headings:])
