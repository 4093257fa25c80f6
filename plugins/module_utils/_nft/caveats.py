"""What the user should read about a translation."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

from .._core.errors import listed
from .extensions.recent import Recent
from .model import Chain, matches_by_name
from .protocols import TCP

# The kernel's default for net.ipv4.ip_local_port_range.
_EPHEMERAL_PORTS = range(32768, 61000)


def given_up(ports: Sequence[int]) -> tuple[str, ...]:
    named = f"TCP port{'s' * (len(ports) > 1)} {_listed(ports)}"
    return (
        f"The firewall no longer tracks the connections to {named}. A stray or out-of-window packet passes as "
        "established if its sender may connect, any packet from there but a SYN passes as a reply, and an ICMP error "
        "that quotes one passes as related. Only TCP's own checks discard them.",
        f"An open connection to {named} is cut if the rules would not let it in now, and one that this host opens "
        "from there works only with a peer that may connect to it.",
        f"Other nftables tables and the conntrack tool see no state for {named}, except on loopback.",
    )


def on_ports(ports: Sequence[int], in_force: bool) -> Iterator[str]:
    ephemeral = [port for port in ports if port in _EPHEMERAL_PORTS]
    if ports and not in_force:
        yield "These rules do not use connection tracking, so untracked_ports changes nothing."
    elif ephemeral:
        yield (
            f"While nothing listens on {_listed(ephemeral)}, the kernel may open outgoing connections from there, and "
            "those would be mistaken for the server's connections. Add them to net.ipv4.ip_local_reserved_ports."
        )


def on_limits(families: Iterable[Sequence[Chain]]) -> Iterator[str]:
    throttles = dict.fromkeys(
        str(rule.origins[0])
        for chains in families
        for chain in chains
        for rule in chain.rules
        if rule.protocol in (None, TCP) and not rule.verdict.only_watches
        if any(match.limits_rate for match in rule.matches)
    )
    if throttles:
        yield (
            "These rules limit the rate of TCP packets. If a benchmark's traffic matches one, it measures the limit: "
            f"{listed(list(throttles), '; ')}."
        )


def on_lists(families: Iterable[Sequence[Chain]]) -> Iterator[str]:
    names = dict.fromkeys(name for chains in families for name in matches_by_name(chains, Recent))
    if names:
        yield (
            f"These lists of -m recent start empty whenever the rules are loaded: {listed(list(map(repr, names)))}. "
            "Bans end, whoever has knocked must knock again, and nothing reads /proc/net/xt_recent any more."
        )


def _listed(ports: Sequence[int]) -> str:
    return listed([str(port) for port in ports])
