"""The compiler's time and memory. Fails where a target is missed."""

import multiprocessing
import resource
import sys
import time

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._system.netfilter import dump

from . import rulesets

# By the number of rules: seconds and megabytes.
TARGETS = {10_000: (2, 150), 100_000: (20, 1500)}
MOST_SECONDS_TO_REFUSE = 1
SHAPES = {
    "A blocklist": (rulesets.blocklist, ()),
    "Addresses, each with a port": (rulesets.addresses_with_ports, ()),
    "Commented rules of which none fold": (rulesets.nothing_to_fold, ()),
    "A blocklist and `untracked_ports`": (lambda count: rulesets.stateful(count - 10), (rulesets.PORT,)),
}


def measure(shape, count):
    """CPU seconds, and the peak megabytes of the whole process."""
    make, ports = SHAPES[shape]
    text = make(count)
    start = time.process_time()
    compile_rules({"ip": dump.parse(text, "the benchmark")}, ports)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def seconds_to_refuse():
    text = rulesets.blocklist(dump.MAX_RULES + 1)
    start = time.process_time()
    try:
        dump.parse(text, "the benchmark")
    except Refusal:
        return time.process_time() - start
    sys.exit("Rules past the limit were not refused.")


def main():
    missed = []
    print(f"| Rules | {' | '.join(f'{count:,}' for count in TARGETS)} |\n|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for shape in SHAPES:
            cells = []
            for count, (most_seconds, most_megabytes) in TARGETS.items():
                seconds, megabytes = pool.apply(measure, (shape, count))
                cells.append(f"{seconds:.2f} s, {megabytes:.0f} MB")
                if seconds > most_seconds or megabytes > most_megabytes:
                    missed.append(f"{shape}, {count:,}")
            print(f"| {shape} | {' | '.join(cells)} |", flush=True)
    seconds = seconds_to_refuse()
    print(f"\n{dump.MAX_RULES + 1:,} rules are refused in {seconds:.2f} s.")
    if seconds > MOST_SECONDS_TO_REFUSE:
        missed.append("the refusal")
    if missed:
        sys.exit(f"Over the target: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
