"""Programs that rewrite the firewall while they run. A copy of their rules would go stale, or break them."""

from __future__ import annotations

from typing import Iterable

from .dump import Tables

DOCKER = "Docker"
BY_UNIT = {
    "firewalld.service": "firewalld",
    "ufw.service": "ufw",
    "fail2ban.service": "fail2ban",
    "kubelet.service": "Kubernetes",
    "k3s.service": "Kubernetes",
    "k3s-agent.service": "Kubernetes",
    "rke2-server.service": "Kubernetes",
    "rke2-agent.service": "Kubernetes",
    "tailscaled.service": "Tailscale",
}
_BY_CHAIN_PREFIX = {
    "DOCKER": DOCKER,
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
_BY_NATIVE_TABLE = {
    "docker-bridges": DOCKER,
    "kube-proxy": "Kubernetes",
    "firewalld": "firewalld",
    "f2b-table": "fail2ban",
    "netavark": "Podman",
    "libvirt_network": "libvirt",
}


def of_chains(rulesets: Iterable[Tables]) -> set[str]:
    chains = [chain for tables in rulesets for table in tables.values() for chain in table.policies]
    return {owner for prefix, owner in _BY_CHAIN_PREFIX.items() if any(name.startswith(prefix) for name in chains)}


def of_units(units: Iterable[str]) -> set[str]:
    return {BY_UNIT[unit] for unit in units if unit in BY_UNIT}


def of_native_tables(names: Iterable[str]) -> set[str]:
    """These stand in nobody's way, because their tables are never touched."""
    return {_BY_NATIVE_TABLE[name] for name in names if name in _BY_NATIVE_TABLE}
