"""Whether inspect's forecast holds the saving that is then measured, and what watching costs.

Of two like hosts, one gets the change, and then they swap it. Both have the same steady traffic at the same time, so
that the machine's moods touch them alike. A load that saturates them goes to each in turn instead.
"""

import json
import math
import os
import random
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from scipy import stats

from tests.lab import hosts, ordinary, served
from tests.support.real_host import RealHost, play, start_anew, succeeds
from tests.support.stacks import RECREATE

WATCH_SECONDS, HEAVY = 30, 20
# What a steady load would take of each twin, if it were handled as efficiently as a saturating one.
BUSY_CPUS = 0.3
TWINS = [RealHost(name) for name in hosts.fleet_names(2)]
NO_PERF = "mv /usr/bin/perf /usr/bin/perf.away"
SAMPLE = "used() {{ sed -n 's/^usage_usec //p' /sys/fs/cgroup/cpu.stat; }}; a=$(used); {}; echo used $(($(used) - a))"
OF_LOGINS = """
    cd /sys/fs/cgroup; awk '/^usage_usec/ {n += $2} END {print n}' user.slice/cpu.stat system.slice/ssh.service/cpu.stat
"""
ON_ONE_CPU = "ps -eo pid= | xargs -n1 taskset --all-tasks --pid --cpu-list 0 >/dev/null 2>&1 || true"
SHORT = "-H 'Connection: close'"


class Host(NamedTuple):
    title: str
    # Without a number of rules, the command that starts its containers.
    set_up: int | str
    changes: list[str]
    matches: int = 0
    options: str = ""
    is_saturated: bool = False

    @property
    def rounds(self):
        """Twins that take turns do not share the machine's moods, and need more."""
        return 30 if self.is_saturated else 10

    @property
    def seconds(self):
        """A heavy service answers too few requests in one."""
        return 5 if self.matches == HEAVY else 1


NFTABLES, DISABLED, MOVE = "netfilter: nftables", "netfilter: disabled", "container_network: shop"
NO_FILTER, NO_PROXY = "container_forwarding: no_bridge_filter", "container_forwarding: no_userland_proxy"
# The method's constants were set on these.
TRAINING = [
    Host("Thin, 4,000 rules", 4000, [NFTABLES]),
    Host("Middling, 2,000 rules", 2000, [DISABLED], matches=2),
    Host("Middling, 10 rules", 0, [DISABLED], matches=2),
    Host("Middling, Compose", ordinary.UP, [MOVE, NO_FILTER, DISABLED], matches=2),
    Host("Middling, proxy on the host", ordinary.UP_BEHIND_THE_HOST, [NO_PROXY], matches=2),
]
HELD_OUT = [
    Host("Thin, 10 rules", 0, [DISABLED, "seccomp: api.service"]),
    Host("Thin, 1,000 rules", 1000, [NFTABLES, DISABLED]),
    Host("Thin, Compose", ordinary.UP, [MOVE, NO_FILTER, DISABLED]),
    Host("Thin, proxy on the host", ordinary.UP_BEHIND_THE_HOST, [NO_PROXY]),
    Host("Thin, Compose, short connections", ordinary.UP, [MOVE], options=SHORT),
    Host("Thin, 300 rules, saturated", 300, [DISABLED], is_saturated=True),
    Host("Thin, 6,000 rules, saturated", 6000, [NFTABLES], is_saturated=True),
    Host("Heavy, 10 rules", 0, [DISABLED], matches=HEAVY),
    Host("Heavy, 10,000 rules", 10_000, [NFTABLES], matches=HEAVY),
    Host("Heavy, Compose", ordinary.UP, [MOVE, NO_FILTER], matches=HEAVY),
    Host("Heavy, proxy on the host", ordinary.UP_BEHIND_THE_HOST, [NO_PROXY], matches=HEAVY),
]


def start(host):
    start_anew("twins")
    for twin in TWINS:
        prepare = served.plain if isinstance(host.set_up, int) else served.in_containers
        prepare(twin.name, host.set_up, host.matches)
        # Its savings are smaller than the differences between two virtual CPUs.
        if host.matches == HEAVY:
            twin.sh(ON_ONE_CPU)


def load_for(host):
    """wrk's options, and the sets of twins that can have the load at the same time."""
    options = f"-d{host.seconds}s {host.options}"
    if host.is_saturated:
        return options, [[twin] for twin in TWINS]
    rate = BUSY_CPUS * 1e6 / microseconds(TWINS[0], options)
    (pacing,) = {served.paced(twin.name, rate) for twin in TWINS}
    return f"{options} {pacing}", [TWINS]


def forecasts(twins, options):
    """For each, the entries by their titles, and what was seen."""
    for twin in twins:
        served.start_traffic(twin.name, options)
    with tempfile.TemporaryDirectory() as folder:
        succeeds(play(twins, "inspect", cwd=folder, hotpath_watch_seconds=WATCH_SECONDS))
        stored = json.loads(Path(folder, "hotpath-results/forecast.json").read_text())["hosts"]
    for twin in twins:
        served.stop_traffic(twin.name)
        entries = stored[twin.name]["forecast"]
        titles = (f"{one['switch']}: {', '.join(chain(*one['added'].values())) or one['state']}" for one in entries)
        yield dict(zip(titles, entries, strict=True)), stored[twin.name]["watched"]


def variables_of(entry, entries):
    made = [*(one for one in entries.values() if one["switch"] in entry["needs"]), entry]
    given = {
        f"{one['switch']}_{name}": value
        for one in made
        for name, value in {"state": one["state"], **one["options"]}.items()
    }
    return {**given, **RECREATE, "hotpath_accept": [risk for one in made for risk in one["accept"]]}


def microseconds(twin, options):
    printed = twin.sh(SAMPLE.format(f"{served.LOAD} {options}"))
    assert "Non-2xx" not in printed, printed
    return int(printed.split()[-1]) / int(re.search(r"(\d+) requests in", printed)[1])


def measured(variables, options, turns, rounds):
    """The percent of CPU time saved for each request, and the half width of its 95% interval."""
    halves = []
    for changed, control in (TWINS, TWINS[::-1]):
        succeeds(changed.play("apply", **variables))
        halves.append([])
        for dummy in range(rounds):
            costs = {}
            with ThreadPoolExecutor() as pool:
                for twins in random.sample(turns, len(turns)):
                    costs.update(zip(twins, pool.map(microseconds, twins, [options] * 2), strict=True))
            halves[-1].append(math.log(costs[changed] / costs[control]))
        succeeds(changed.play("restore", **RECREATE))
    ratio = math.exp(statistics.fmean(map(statistics.fmean, halves)))
    error = math.sqrt(sum(map(statistics.variance, halves)) / rounds) / 2
    return 100 * (1 - ratio), 100 * ratio * error * stats.t.ppf(0.975, 2 * rounds - 2)


def accuracy(cases):
    """A range holds a saving if that lies within it. A saving below zero counts as zero."""
    results = {"perf": [], "counters": []}
    print("| Host | Change | With perf | Without | Measured |\n|---|---|---|---|---|")
    for host in cases:
        start(host)
        TWINS[1].sh(NO_PERF)
        options, turns = load_for(host)
        (sampled, seen), (counted, unseen) = (one for twins in turns for one in forecasts(twins, options))
        assert (seen["unsampled"], bool(unseen["unsampled"])) == (None, True), (seen, unseen)
        Path(f".cache/forecast-{host.title}.json").write_text(json.dumps([sampled, seen, counted, unseen]))
        for title in host.changes:
            saved, error = measured(variables_of(sampled[title], sampled), options, turns, host.rounds)
            cells = []
            for method, entries in zip(results, (sampled, counted), strict=True):
                low, high = entries[title]["low_percent"] or 0, entries[title]["high_percent"]
                results[method].append((holds := low <= max(saved, 0) <= high, high - low))
                cells.append(f"{low:.1f} to {high:.1f}%{'' if holds else ' (missed)'}")
            print(f"| {host.title} | `{title}` | {' | '.join(cells)} | {saved:.1f}% ± {error:.1f} |", flush=True)
    for method, pairs in results.items():
        held, widths = zip(*pairs, strict=True)
        print(f"{method}: {sum(held)} of {len(held)} held. The median width is {statistics.median(widths):.1f}.")


def cost(runs=3, pairs=20, times=20):
    """The controller shares these CPUs, so the throughput during a watch would show its work too.

    This adds up the parts instead: the CPU time of all that inspect runs on the host, and perf's interrupts. Those are
    too light to measure, and so are measured at many times their rate.
    """
    for host in (HELD_OUT[0], HELD_OUT[2], Host("Thin, 10,000 rules", 10_000, [])):
        start(host)
        twin = TWINS[0]
        served.start_traffic(twin.name, load_for(host)[0])
        for dummy in range(runs):
            before, began = int(twin.sh(OF_LOGINS)), time.monotonic()
            with tempfile.TemporaryDirectory() as folder:
                succeeds(twin.play("inspect", cwd=folder, hotpath_watch_seconds=WATCH_SECONDS))
            took, used = time.monotonic() - began, (int(twin.sh(OF_LOGINS)) - before) / 1e6
            share = 100 * used / took / os.cpu_count()
            print(
                f"{host.title}: the watch and {took - WATCH_SECONDS:.1f} s, {used:.2f} CPU seconds, {share:.1f}%",
                flush=True,
            )
    start(HELD_OUT[0])
    perf = f"perf record -q -o /run/perf.data -e cpu-clock -F {199 * times}"
    perf += " -a -g --kernel-callchains --no-buildid --no-bpf-event --"

    def rate(prefix):
        return float(re.search(r"Requests/sec: +(\S+)", twin.sh(f"{prefix} {served.LOAD} -d1s"))[1])

    losses = [100 * math.log(rate("") / rate(perf)) / times for dummy in range(pairs)]
    print(f"perf's interrupts: {statistics.fmean(losses):.2f}% ± {2.1 * stats.sem(losses):.2f} of the throughput")


if __name__ == "__main__":
    part = sys.argv[1:] or ["accuracy", "cost"]
    with hosts.cleaned_up():
        if "training" in part:
            accuracy(TRAINING)
        if "accuracy" in part:
            accuracy(HELD_OUT)
        if "cost" in part:
            cost()
