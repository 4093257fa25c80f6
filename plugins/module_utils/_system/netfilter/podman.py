"""How the rules and interfaces that Podman's netavark makes are told from those of the host's owner."""

from __future__ import annotations

INTERFACES = r"podman\d+"
# Of its nftables driver, and of its iptables driver.
NATIVE_TABLE, CHAIN_PREFIX = "netavark", "NETAVARK"
