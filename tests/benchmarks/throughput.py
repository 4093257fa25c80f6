"""What nginx serves for its CPU time behind each firewall, in fast alternation. Fails where the target is missed.

Each firewall gets a network namespace and an nginx of its own, inside the lab's client. In a shared namespace, hooks
and connection tracking would outlast the rules that brought them.
"""

import argparse
import inspect
import json
import re
import statistics
import subprocess
import sys
from typing import NamedTuple

from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._system.netfilter import dump
from plugins.plugin_utils._tune.judging.statistics import Change
from tests.lab import hosts
from tests.lab.system import STATE

from . import rulesets

LEAST_RATIO = 0.95
TURN_SECONDS = 0.05
# The rounds that make one sample.
BLOCK = 10
LEGACY, NFT = "iptables-legacy-restore", "nft -f -"
STOCK = f"iptables-restore-translate -f /dev/stdin | {NFT}"


class Firewall(NamedTuple):
    name: str
    loader: str = "true"
    rules: str = ""


class Comparison(NamedTuple):
    title: str
    firewalls: list
    baseline: Firewall
    wrk_options: tuple = ()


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
    Comparison("Ten stateful rules, one request a connection", STATEFUL, TRACKED, ("-H", "Connection: close")),
]


def on_client(script, text=""):
    shared = ["-o", "ControlMaster=auto", "-o", "ControlPersist=20", "-o", f"ControlPath={STATE}/benchmark"]
    command = ["ssh", "-F", hosts.SSH_CONFIG, *shared, "client", f"set -eo pipefail; {script}"]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def serve(firewall, number):
    """Starts nginx behind the firewall, shows that the firewall works, and returns its name and URL."""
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
    return name, url


def alternate(servers, options, rounds, seconds):
    """Runs on the client. For each server, its requests for each second of CPU time, round by round.

    Each server has a wrk of its own, and all but one are stopped at any time. A turn is thus much shorter than the
    second that wrk needs, and the neighbours' noise falls on all alike.
    """
    import random
    import signal
    import subprocess
    import time
    from pathlib import Path

    def counters(load, worker):
        tasks = [task for pid in (load.pid, worker) for task in Path(f"/proc/{pid}/task").iterdir()]
        # wrk sends each request with one write.
        requests = int(Path(f"/proc/{load.pid}/io").read_text().split("syscw:")[1].split()[0])
        return requests, sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def turn(load, worker):
        before = counters(load, worker)
        load.send_signal(signal.SIGCONT)
        time.sleep(seconds)
        load.send_signal(signal.SIGSTOP)
        # The server finishes what it has been asked.
        time.sleep(0.005)
        after = counters(load, worker)
        return (after[0] - before[0]) / (after[1] - before[1])

    loads = []
    for name, url in servers:
        master = int(Path(f"/run/{name}.pid").read_text())
        [worker] = Path(f"/proc/{master}/task/{master}/children").read_text().split() or [master]
        command = ["taskset", "-c", "0", "wrk", "-t1", "-c64", "-d1h", *options, url]
        loads.append((subprocess.Popen(command, stdout=subprocess.PIPE, text=True), worker, []))
        time.sleep(0.5)
        loads[-1][0].send_signal(signal.SIGSTOP)
    # In a fixed order, the first and the last would always follow themselves, with warm caches.
    for number in range(rounds):
        for load, worker, rates in random.Random(number).sample(loads, len(loads)):
            rates.append(turn(load, worker))
    for load, dummy, dummy in loads:
        load.send_signal(signal.SIGCONT)
        # Only its main thread ends the run, and any thread may take a signal that comes while it is stopped.
        time.sleep(0.2)
        load.send_signal(signal.SIGINT)
    return [(rates, load.communicate()[0]) for load, dummy, rates in loads]


def compare(comparison, servers, rounds):
    """Prints a table, and returns each firewall's ratio to the baseline."""
    arguments = ([servers[one] for one in comparison.firewalls], comparison.wrk_options, rounds, TURN_SECONDS)
    program = f"import json\n{inspect.getsource(alternate)}\nprint(json.dumps(alternate(*{arguments!r})))"
    samples = {}
    for firewall, (rates, printed) in zip(comparison.firewalls, json.loads(on_client("python3", program)), strict=True):
        # A stopped wrk takes its own pause for a timeout.
        if re.search(r"Non-2xx|(connect|read|write) [1-9]", printed) or "Requests/sec" not in printed:
            sys.exit(f"Requests failed behind {firewall.name}:\n{printed}")
        # Neighbouring turns are alike, so an interval is honest only over longer blocks.
        samples[firewall] = [statistics.geometric_mean(rates[at : at + BLOCK]) for at in range(0, rounds, BLOCK)]
    print(f"\n| {comparison.title} | Requests a CPU second | Ratio (95% interval) |\n|---|---|---|")
    ratios = {}
    for firewall, figures in samples.items():
        found = Change.paired(list(zip(samples[comparison.baseline], figures, strict=True))).at(0.95)
        ratios[firewall], low, high = (1 + percent / 100 for percent in (found.estimate, found.low, found.high))
        ratio = "1" if firewall == comparison.baseline else f"{ratios[firewall]:.3f} ({low:.3f} to {high:.3f})"
        print(f"| {firewall.name} | {statistics.median(figures):,.0f} | {ratio} |", flush=True)
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=24, choices=range(2, 1001), metavar="2..1000")
    rounds = BLOCK * parser.parse_args().samples
    with hosts.cleaned_up():
        hosts.up("container")
        firewalls = dict.fromkeys(firewall for comparison in COMPARISONS for firewall in comparison.firewalls)
        servers = {firewall: serve(firewall, number) for number, firewall in enumerate(firewalls)}
        blocking, *dummy = [compare(comparison, servers, rounds) for comparison in COMPARISONS]
    if (ratio := blocking[OUR_BLOCKLIST]) < LEAST_RATIO:
        sys.exit(f"Our blocklist serves {ratio:.3f} of what no firewall does. The target is {LEAST_RATIO}.")


if __name__ == "__main__":
    main()
