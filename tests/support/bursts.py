"""Work that ends before each tick of the timer, and so hides from whatever is sampled there."""

import shlex

from plugins.module_utils._core import cpu_time

PROGRAM = """
import time
end = time.monotonic() + 5
while time.monotonic() < end:
    busy_until = time.monotonic() + 0.001
    while time.monotonic() < busy_until:
        pass
    time.sleep(0.005 - time.monotonic() % 0.004)
print(time.process_time())
"""


def own_and_measured_seconds(host):
    script = f"{cpu_time.SHELL_SET_UP}; {cpu_time.SHELL_LINE}; python3 -c {shlex.quote(PROGRAM)}; {cpu_time.SHELL_LINE}"
    first, own, last = host.sh(script).splitlines()
    before, after = cpu_time.parse(first), cpu_time.parse(last)
    use = cpu_time.between(before, after)
    return float(own), (use.user + use.kernel) * (after.at - before.at)
