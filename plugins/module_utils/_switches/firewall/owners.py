"""Programs that rewrite the firewall while they run. A copy of their rules would go stale, or break them."""

from __future__ import annotations

import re
from typing import Collection, Iterable

from ..._system.netfilter.rulesets import Rulesets, having, tables_in

DOCKER, UFW, FIREWALLD, FAIL2BAN, NFTABLES = "Docker", "ufw", "firewalld", "fail2ban", "nftables.service"
# Those that `disabled` switches off, with their units, in the order in which they stop: a ban may need the others.
MANAGERS = {FAIL2BAN: "fail2ban.service", FIREWALLD: "firewalld.service", UFW: "ufw.service", NFTABLES: NFTABLES}
_UNITS = {
    "firewalld": ["firewalld"],
    "ufw": ["ufw"],
    "fail2ban": ["fail2ban"],
    "Kubernetes": ["kubelet", "k3s", "k3s-agent", "rke2-server", "rke2-agent"],
    "Tailscale": ["tailscaled"],
    "sshguard": ["sshguard"],
    "CSF": ["csf", "lfd"],
    "CrowdSec": ["crowdsec-firewall-bouncer"],
    "Shorewall": ["shorewall", "shorewall6", "shorewall-lite"],
    "OpenVPN Access Server": ["openvpnas"],
}
BY_UNIT = {f"{unit}.service": owner for owner, units in _UNITS.items() for unit in units}
# Each is a pattern for a chain's whole name.
_CHAINS = {
    DOCKER: "DOCKER.*",
    "Kubernetes": "KUBE-.*",
    "Calico": "cali-.*",
    "Cilium": "CILIUM.*",
    "a CNI plugin": "CNI-.*|FLANNEL-.*|WEAVE-.*",
    "Podman": "NETAVARK.*",
    "libvirt": "LIBVIRT_.*",
    "ufw": "ufw6?-.*",
    "fail2ban": "f2b-.*|fail2ban-.*",
    "Tailscale": "ts-.*",
    "firewalld": "IN_public.*",
    "sshguard": "sshguard",
    "CSF": "LOCALINPUT|LOCALOUTPUT",
    "CrowdSec": "CROWDSEC_.*",
    "Shorewall": "shorewall|sha-[lr]h-.*|net[-2]fw",
    "OpenVPN Access Server": "AS0_.*",
    "APF": "TALLOW|TDENY",
    "cPHulk": "cphulk",
    "Imunify360": ".*imunify360.*",
    "psad": "PSAD_BLOCK_.*",
    "fwknop": "FWKNOP_.*",
    "miniupnpd": "MINIUPNPD.*",
    "NetBird": "NETBIRD-.*",
    "Proxmox": "PVEFW-.*",
    "OpenStack": "neutron-.*",
}
# These have no chain of their own. Each has the options of one of its rules, with patterns for their values.
_RULES = {
    "CrowdSec": {"--match-set": r"crowdsec6?-.*"},
    "libvirt": {"-i": r"virbr\d+", "-p": "udp", "--dport": "67"},
    "LXC": {"-i": r"lxcbr\d+", "-p": "udp", "--dport": "67"},
    "LXD": {"--comment": "generated for (?:LXD|Incus) .*"},
    "wg-quick": {"--comment": r"wg-quick\(8\) rule.*"},
    "Azure's agent": {"-d": r"168\.63\.129\.16/32", "-p": "tcp", "--uid-owner": ".+"},
}
# Each is a pattern for a native table's whole name.
_NATIVE_TABLES = {
    DOCKER: "docker-bridges",
    "Kubernetes": "kube-proxy",
    "firewalld": "firewalld(_policy_drop)?",
    "fail2ban": "f2b-table",
    "Podman": "netavark",
    "libvirt": "libvirt_network",
    "sshguard": "sshguard",
    "CrowdSec": "crowdsec6?",
    "wg-quick": "wg-quick-.+",
    "systemd-networkd": r"io\.systemd\.nat",
    "LXC": "lxc",
    "LXD": "lxd|incus",
    "NetBird": "netbird",
}
# Where one of these has a native table, it writes no iptables rules.
_EITHER_OR = {"sshguard", "CrowdSec"}


def of_chains(rulesets: Rulesets) -> set[str]:
    chains = "\n".join(chain for table in tables_in(rulesets) for chain in table.policies)
    return {owner for owner, pattern in _CHAINS.items() if re.search(f"^(?:{pattern})$", chains, re.MULTILINE)}


def chain_pattern(names: Collection[str]) -> re.Pattern[str]:
    """For the whole name of a chain that one of these programs makes."""
    return re.compile("|".join(pattern for owner, pattern in _CHAINS.items() if owner in names) or "(?!)")


def of_rules(*rulesets: Rulesets) -> set[str]:
    """These only add rules with the plain iptables command, so they follow a change of its back end."""
    return {owner for owner, options in _RULES.items() for one in rulesets if any(having(one, options))}


def of_units(units: Iterable[str], native_tables: Collection[str]) -> set[str]:
    return {BY_UNIT[unit] for unit in units if unit in BY_UNIT} - (of_native_tables(native_tables) & _EITHER_OR)


def of_native_tables(names: Iterable[str]) -> set[str]:
    """These stand in the way of no move of the iptables rules."""
    return set(filter(None, map(of_native_table, names)))


def of_native_table(name: str) -> str | None:
    return next((owner for owner, pattern in _NATIVE_TABLES.items() if re.fullmatch(pattern, name)), None)
