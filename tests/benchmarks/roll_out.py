"""What a host costs in a roll-out, a check for drift and a restore, on up to 200 containers."""

import json
import tempfile
import time
from pathlib import Path

from tests.lab import cgroups, hosts
from tests.support.real_host import ansible, close_connections, failed_hosts

SIZES = (25, 100, 200)
# How much more a host may cost in the largest fleet than in the smallest.
MOST_GROWTH = 1.25


def day_two(size, folder):
    """By playbook, the seconds for each host. One in 25 is dead, and one in 25 has an exception."""
    names = hosts.fleet_names(size)
    dead = [f"web{1000 + number}" for number in range(size // 25)]
    fleet = dict.fromkeys([*dead, *names[len(dead) :]]) | {name: {"hotpath_skip": "seccomp"} for name in names[24::25]}
    (folder / "fleet.json").write_text(json.dumps({"fleet": {"hosts": fleet}}))
    # Without a restart, since each would add three idle seconds that hide the rest.
    variables = {
        "seccomp_state": "disabled",
        "hotpath_services": "api",
        "hotpath_max_failed_percent": 4,
        "hotpath_serial": 5,
    }
    given = (
        "-i",
        str(folder / "fleet.json"),
        "--limit",
        "fleet",
        "-e",
        json.dumps(variables),
        "-e",
        "ansible_pipelining=true",
    )
    lacking = [name for name, own in fleet.items() if not own]
    runs = {"apply": ((), dead), "inspect": (("-e", "hotpath_fail_on_drift=true"), lacking), "restore": ((), dead)}
    each = {}
    for playbook, (flags, failing) in runs.items():
        close_connections()
        began = time.monotonic()
        done = ansible("ansible-playbook", f"hotpath.linux.{playbook}", *given, *flags)
        each[playbook] = (time.monotonic() - began) / size
        assert sorted(failed_hosts(done)) == sorted(failing), done.stdout[-5000:]
    print(f"{size} hosts, seconds for each:", ", ".join(f"{name} {one:.2f}" for name, one in each.items()), flush=True)
    return each


def main():
    cgroups.MEMORY_BYTES = 12 * 2**30
    with tempfile.TemporaryDirectory() as scratch, hosts.cleaned_up():
        hosts.up("fleet", SIZES[-1])
        first, *dummy, last = (day_two(size, Path(scratch)) for size in SIZES)
    assert all(last[playbook] <= MOST_GROWTH * first[playbook] for playbook in first), "The cost is not linear."


if __name__ == "__main__":
    main()
