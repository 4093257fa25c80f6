"""How precisely tune prices a short firewall, and how often it sees a false gain."""

import re
import sys
import tempfile
import time

from tests.lab import hosts
from tests.support.real_host import RealHost, succeeds
from tests.support.real_tuning import LOAD, SHORTEN_FIREWALL

NO_FIREWALL = {
    **LOAD,
    "hotpath_steps": "netfilter",
    "netfilter_state": "disabled",
    "hotpath_accept": "open_firewall",
    "hotpath_keep": "none",
    "benchmark_duration": 2,
}
# With the three of the lab's own.
SEVEN_MORE = "".join(f"-A INPUT -p tcp -m tcp --dport {port} -j ACCEPT\\n" for port in range(8001, 8008))
NO_IPV4_RULES = "rm /etc/iptables/rules.v4; iptables -P INPUT ACCEPT; iptables -P FORWARD ACCEPT; iptables -F"
A_A_RUNS, A_A_SECONDS = 20, 20
ROW = re.compile(r"api +netfilter +\S+ +\S+ +(\S+)% +(\S+)% to (\S+)%")


def price(api, **variables):
    """The gain, the two ends of its interval, the seconds that the run took, and what it printed."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        printed = succeeds(api.play("tune", cwd=folder, **NO_FIREWALL, **variables))
    return *map(float, ROW.search(printed).groups()), time.monotonic() - began, printed


def short_firewall(api):
    api.sh(f"sed -i 's/^COMMIT/{SEVEN_MORE}&/' /etc/iptables/rules.v4; {SHORTEN_FIREWALL}")
    for dummy in range(2):
        gain, low, high, seconds, dummy = price(api)
        print(f"{gain:+.1f}% ± {(high - low) / 2:.1f} in {seconds:.0f} s", flush=True)


def a_against_a(api):
    """The host really flips its IPv6 rules, which the load over IPv4 never meets."""
    api.sh(NO_IPV4_RULES)
    differences = 0
    for run in range(1, A_A_RUNS + 1):
        gain, low, high, dummy, printed = price(api, hotpath_alternate_seconds=A_A_SECONDS)
        differences += not low <= 0 <= high
        method = ", in samples" if "could not alternate" in printed else ""
        print(f"A/A run {run}: {gain:+.1f}% ({low:+.1f}% to {high:+.1f}%){method}", flush=True)
    print(f"{differences} of {A_A_RUNS} intervals leave out zero.")


def main(parts):
    with hosts.cleaned_up():
        hosts.up("container")
        if "price" in parts:
            short_firewall(RealHost("api"))
        if "a-a" in parts:
            a_against_a(RealHost("api"))


if __name__ == "__main__":
    main(sys.argv[1:] or ["price", "a-a"])
