"""Gives a lab host the real ufw, firewalld, nftables.service or fail2ban, set up as their manuals say."""

from tests.support.firewall_trials import wait_until
from tests.support.fixtures import BLOCKED
from tests.support.real_host import FINGERPRINT

RISKS = ["open_firewall", "lost_bans", "native_firewall"]
# As on a host that never had iptables-persistent, whose commands reach the nft back end.
BARE = """
    netfilter-persistent flush; dpkg --purge iptables-persistent netfilter-persistent; nft flush ruleset
    for tool in iptables ip6tables; do update-alternatives --auto $tool; done
"""
NFTABLES_CONF = """#!/usr/sbin/nft -f
flush ruleset
table inet filter {
    set blocked { type ipv4_addr; }
    chain input {
        type filter hook input priority filter; policy drop;
        ip saddr @blocked drop
        iif lo accept
        ct state established,related accept
        meta l4proto ipv6-icmp accept
        include "/etc/nftables.d/*.nft"
    }
}
add element inet filter blocked { %s }
"""
# Of both back ends, and of native tables. The order of nftables' tables and chains says nothing.
_RULES = """
    for tool in iptables ip6tables; do $tool-legacy-save; $tool-nft-save; done 2>/dev/null | grep -E '^-A|^:.* DROP' \
        | sed 's/ \\[.*//' | sort -s -k2,2
    nft list tables | grep -Ev 'ip6? (filter|nat|mangle|raw|security)$' | sort | while read -r table; do
        nft --stateless list $table
    done
    ipset save | grep ^add || true
"""


def ufw(host):
    host.install("ufw")
    host.sh(f"ufw deny from {BLOCKED}; ufw allow 22/tcp; ufw allow 8080/tcp; ufw --force enable")


def firewalld(host):
    host.install("firewalld")
    host.sh(f"""
        systemctl start firewalld
        firewall-cmd --permanent --add-port 8080/tcp
        firewall-cmd --permanent --add-rich-rule 'rule family=ipv4 source address={BLOCKED} drop'
        firewall-cmd --reload
    """)


def nftables(host):
    host.write("/etc/nftables.conf", NFTABLES_CONF % BLOCKED)
    host.write("/etc/nftables.d/ports.nft", "tcp dport { 22, 8080 } accept\n")
    host.sh("systemctl enable --now nftables")


def fail2ban(host, action=None):
    """With one ban, of an address that no test uses."""
    host.install("fail2ban")
    # An emulated host needs longer than the usual ten minutes of a ban.
    host.write("/etc/fail2ban/jail.local", "[DEFAULT]\nbantime = 1d\n" + f"banaction = {action}\n" * bool(action))
    host.sh("systemctl restart fail2ban")
    wait_until(lambda: host.sh("fail2ban-client status sshd 2>/dev/null || true"))
    host.sh("fail2ban-client set sshd banip 203.0.113.77")
    await_ban(host)


def await_ban(host):
    lists = "cat /proc/net/xt_recent/* 2>/dev/null || true"
    wait_until(lambda: "203.0.113.77" in rules(host) + host.sh(lists), seconds=60)


def rules(host):
    return host.sh(_RULES)


def everything(host):
    """All of /etc, the live rules, and what systemd says of each manager."""
    units = "systemctl show -p Id,UnitFileState,ActiveState firewalld nftables fail2ban"
    return host.sh(f"{FINGERPRINT}; {units}; ls -A /var/lib/hotpath 2>&1 || true").splitlines(), rules(host)


SET_UPS = {"ufw": ufw, "firewalld": firewalld, "nftables": nftables}
