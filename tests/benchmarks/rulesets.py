"""The firewalls that the benchmarks use, as iptables-save writes them."""

import ipaddress

PORT = 8080
_STATEFUL = [
    "-i lo -j ACCEPT",
    "-m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT",
    "-m conntrack --ctstate INVALID -j DROP",
    "-s 203.0.113.0/24 -j DROP",
    "-p icmp -m icmp --icmp-type 8 -m limit --limit 5/sec -j ACCEPT",
    "-s 198.51.100.0/24 -p tcp -m tcp --dport 22 -j ACCEPT",
    "-s 198.51.100.7/32 -p tcp -m tcp --dport 9100 -j ACCEPT",
    "-p udp -m udp --dport 51820 -j ACCEPT",
    f"-p tcp -m multiport --dports 443,{PORT} -m conntrack --ctstate NEW -j ACCEPT",
    '-m limit --limit 3/min -j LOG --log-prefix "dropped "',
]


def address(index):
    """Every third one, so that a list cannot collapse into a few networks."""
    return ipaddress.ip_address("10.0.0.1") + 3 * index


def blocklist(count):
    return _saved("ACCEPT", _drops(count))


def stateful(blocked=0):
    """An ordinary server's ten rules, behind a blocklist if asked."""
    return _saved("DROP", _drops(blocked) + _STATEFUL)


def addresses_with_ports(count):
    rules = [f"-s {address(index)}/32 -p tcp -m tcp --dport {1 + index % 1000} -j ACCEPT" for index in range(count)]
    return _saved("DROP", rules)


def nothing_to_fold(count):
    rules = [
        f'-s {address(index)}/32 -p tcp -m tcp --dport {1 + index % 1000} -m comment --comment "customer {index}" '
        f"-j {('ACCEPT', 'DROP')[index % 2]}"
        for index in range(count)
    ]
    return _saved("DROP", rules)


def _drops(count):
    return [f"-s {address(index)}/32 -j DROP" for index in range(count)]


def _saved(policy, rules):
    chains = [f":INPUT {policy} [0:0]", f":FORWARD {policy} [0:0]", ":OUTPUT ACCEPT [0:0]"]
    return "\n".join(["*filter", *chains, *(f"-A INPUT {rule}" for rule in rules), "COMMIT", ""])
