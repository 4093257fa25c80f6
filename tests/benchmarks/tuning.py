"""What tune adds to each sample's load, in seconds and in lines of output."""

import re
import statistics
import tempfile
import time

from tests.lab import hosts
from tests.support.real_host import RealHost
from tests.support.real_tuning import SHORTEN_FIREWALL, TUNING, tuning_in_background

# The samples after the first come in whole cycles of before, after, after, before.
PAIRS, COUNTED = 4, 4
LOAD = {"benchmark_duration": 1, "benchmark_warmup": 1}
SHOWN = re.compile(r'"msg": .*sample \d+ of')


def tune(step):
    """For each sample, the seconds and the lines from one progress message to the next."""
    variables = {**TUNING, **LOAD, "hotpath_steps": step, "hotpath_pairs": PAIRS, "hotpath_keep": "none"}
    with tempfile.TemporaryDirectory() as folder, tuning_in_background(folder, variables) as run:
        lines = [(time.monotonic(), line) for line in run.stdout]
        assert run.wait() == 0, "".join(line for dummy, line in lines[-40:])
    marks = [(at, number) for number, (at, line) in enumerate(lines) if SHOWN.search(line)]
    (began, first), (ended, last) = marks[0], marks[COUNTED]
    return (ended - began) / COUNTED - sum(LOAD.values()), (last - first) / COUNTED, len(lines) / len(marks)


def report(step):
    measured = [tune(step), tune(step)]
    seconds, between, overall = map(statistics.mean, zip(*measured, strict=True))
    each = " and ".join(f"{one[0]:.1f}" for one in measured)
    print(
        f"{step}: {seconds:.1f} s around each load ({each}), {between:.0f} lines for each sample, "
        f"{overall:.0f} with the plan and the report",
        flush=True,
    )


def main():
    with hosts.cleaned_up():
        hosts.up("container")
        RealHost("api").sh(SHORTEN_FIREWALL)
        for step in ("seccomp", "netfilter"):
            report(step)


if __name__ == "__main__":
    main()
