"""What nginx serves behind each firewall, in alternating pairs. Fails where the target is missed.

Each firewall gets a network namespace and an nginx of its own, inside the lab's client. In a shared namespace, hooks
and connection tracking would outlast the rules that brought them.
"""

import argparse
import re
import statistics
import subprocess
import sys
from typing import NamedTuple

from plugins.plugin_utils._statistics import gain

from plugins.module_utils._nft import dump
from plugins.module_utils._nft.compiler import compile_rules
from tests.lab import hosts
from tests.lab.system import STATE

from . import rulesets

LEAST_RATIO = 0.95
LEGACY, NFT = "iptables-legacy-restore", "nft -f -"
STOCK = f"iptables-restore-translate -f /dev/stdin | {NFT}"


class Firewall(NamedTuple):
    name: str
    loader: str = "true"
    rules: str = ""


class Comparison(NamedTuple):
    title: str
    # In the order that they run, so the pair that matters most is side by side.
    firewalls: list
    baseline: Firewall
    wrk_options: str = ""


def ours(name, rules, ports=()):
    return Firewall(name, NFT, compile_rules({"ip": dump.parse(rules, "the benchmark")}, ports).script)


BLOCKLIST, TEN_RULES = rulesets.blocklist(10_000), rulesets.stateful()
NONE, OUR_BLOCKLIST, TRACKED = Firewall("No firewall"), ours("Ours", BLOCKLIST), ours("Ours", TEN_RULES)
STATEFUL = [
    Firewall("Legacy iptables", LEGACY, TEN_RULES),
    TRACKED,
    ours("Ours with `untracked_ports`", TEN_RULES, [rulesets.PORT]),
    NONE,
]
BLOCKING = [
    Firewall("No firewall again, as a control"),
    NONE,
    OUR_BLOCKLIST,
    Firewall("Legacy iptables", LEGACY, BLOCKLIST),
    Firewall("`iptables-restore-translate`", STOCK, BLOCKLIST),
]
COMPARISONS = [
    Comparison("10,000 blocked addresses", BLOCKING, NONE),
    Comparison("Ten stateful rules, kept connections", STATEFUL, TRACKED),
    Comparison("Ten stateful rules, one request a connection", STATEFUL, TRACKED, "-H 'Connection: close'"),
]


def on_client(script, text=""):
    shared = ["-o", "ControlMaster=auto", "-o", "ControlPersist=20", "-o", f"ControlPath={STATE}/benchmark"]
    command = ["ssh", "-F", hosts.SSH_CONFIG, *shared, "client", f"set -eo pipefail; {script}"]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def serve(firewall, number):
    """Starts nginx behind the firewall, shows that the firewall works, and returns the URL."""
    name, network, blocked = f"server{number}", f"198.19.{number}", rulesets.address(5000)
    url, inside = f"http://{network}.1:{rulesets.PORT}/", f"ip netns exec {name}"
    on_client(f"""
        ip netns add {name}; ip link add {name} type veth peer name eth0 netns {name}
        ip address add {network}.2/24 dev {name}; ip link set {name} up
        ip -n {name} address add {network}.1/24 dev eth0; ip -n {name} link set eth0 up; ip -n {name} link set lo up
        ip -n {name} route add default via {network}.2
        for one in {blocked} 203.0.113.1; do ip address replace $one/32 dev lo; done
        sed 's/api.pid/{name}.pid/' /etc/nginx/api.conf > /run/{name}.conf
        {inside} taskset -c 0 nginx -c /run/{name}.conf </dev/null >/dev/null 2>&1 &
        curl -sf -o /dev/null --retry 10 --retry-connrefused --retry-delay 1 {url}
    """)
    on_client(f"{inside} bash -o pipefail -c '{firewall.loader}'", firewall.rules)
    visits = (f"curl -sf -o /dev/null -m 1 --interface {one} {url} || echo stopped" for one in (blocked, "203.0.113.1"))
    if on_client("; ".join(visits)).count("stopped") != bool(firewall.rules):
        sys.exit(f"{firewall.name} does not stop what its rules say.")
    return url


def requests_per_second(url, options):
    printed = on_client(f"taskset -c 1 wrk -t1 -c64 -d1s {options} {url}")
    if "Non-2xx" in printed or "Socket errors" in printed:
        sys.exit(f"Requests failed:\n{printed}")
    return float(re.search(r"Requests/sec:\s*(\S+)", printed)[1])


def compare(comparison, urls, pairs):
    """Prints a table, and returns each firewall's ratio to the baseline."""
    samples = {firewall: [] for firewall in comparison.firewalls}
    for turn in range(pairs):
        for firewall in comparison.firewalls[:: -1 if turn % 2 else 1]:
            samples[firewall].append(requests_per_second(urls[firewall], comparison.wrk_options))
    print(f"\n| {comparison.title} | Requests a second | Ratio (95% interval) |\n|---|---|---|")
    ratios = {}
    for firewall, figures in samples.items():
        found = gain(list(zip(samples[comparison.baseline], figures, strict=True)), 0.95)
        ratios[firewall], low, high = (1 + percent / 100 for percent in (found.estimate, found.low, found.high))
        ratio = "1" if firewall == comparison.baseline else f"{ratios[firewall]:.2f} ({low:.2f} to {high:.2f})"
        print(f"| {firewall.name} | {statistics.median(figures):,.0f} | {ratio} |", flush=True)
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=18, choices=range(2, 1001), metavar="2..1000")
    pairs = parser.parse_args().pairs
    with hosts.cleaned_up():
        hosts.up("container")
        firewalls = dict.fromkeys(firewall for comparison in COMPARISONS for firewall in comparison.firewalls)
        urls = {firewall: serve(firewall, number) for number, firewall in enumerate(firewalls)}
        blocking, *_ = [compare(comparison, urls, pairs) for comparison in COMPARISONS]
    if (ratio := blocking[OUR_BLOCKLIST]) < LEAST_RATIO:
        sys.exit(f"Our blocklist serves {ratio:.3f} of what no firewall does. The target is {LEAST_RATIO}.")


if __name__ == "__main__":
    main()
