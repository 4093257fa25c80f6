"""Programs that rewrite the firewall while they run. A copy of their rules would go stale, or break them."""

from __future__ import annotations

from typing import Iterable

from .dump import Tables

_BY_CHAIN_PREFIX = {
    "DOCKER": "Docker",
    "KUBE-": "Kubernetes",
    "cali-": "Calico",
    "CILIUM": "Cilium",
    "CNI-": "a CNI plugin",
    "NETAVARK": "Podman",
    "LIBVIRT_": "libvirt",
    "ufw-": "ufw",
    "ufw6-": "ufw",
    "f2b-": "fail2ban",
    "ts-": "Tailscale",
    "IN_public": "firewalld",
}
_BY_UNIT = {
    "firewalld.service": "firewalld",
    "fail2ban.service": "fail2ban",
    "kubelet.service": "Kubernetes",
    "tailscaled.service": "Tailscale",
}


def find(rulesets: Iterable[Tables], units: Iterable[str]) -> list[str]:
    chains = [chain for tables in rulesets for table in tables.values() for chain in table.policies]
    by_chain = {owner for prefix, owner in _BY_CHAIN_PREFIX.items() if any(name.startswith(prefix) for name in chains)}
    return sorted(by_chain | {_BY_UNIT[unit] for unit in units if unit in _BY_UNIT})
