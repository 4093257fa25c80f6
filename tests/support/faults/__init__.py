"""Ships the driver, the collection and Ansible's module library to a lab host, and runs the sweep there."""

import json
import shlex
import subprocess
from pathlib import Path

import ansible

from tests.lab.hosts import SSH_CONFIG
from tests.support.real_host import SNAPSHOT

HERE = Path(__file__).parent
FOLDER = "/root/faults"


def kill_sweep(host, module, options, switched, always="true", also="", ends_after_restart=False):
    """`switched` must hold after the second run, and `always` right after each kill. `also` adds to the snapshot.

    With `ends_after_restart`, the undo has operations that must wait for its restart.
    """
    for target, source, names in [
        ("ansible", Path(ansible.__file__).parent, ["__init__.py", "_vendor", "release.py", "module_utils"]),
        ("ansible_collections/hotpath/linux", HERE.parents[2], ["plugins"]),
        ("", HERE, ["driver.py"]),
    ]:
        host.copy(source, f"{FOLDER}/{target}", *names)
    job = {
        "module": module,
        "options": options,
        "switched": switched,
        "always": always,
        "ends_after_restart": ends_after_restart,
    }
    job["snapshot"] = f"{SNAPSHOT}; {also}"
    command = shlex.join(["python3", "-B", f"{FOLDER}/driver.py", json.dumps(job)])
    ssh = ["ssh", "-F", SSH_CONFIG, host.name, command]
    done = subprocess.run(ssh, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    kills = json.loads(done.stdout)
    print(f"{module}: {len(kills)} kills")
    assert any("os.rename" in kill and "/var/lib/hotpath" in kill for kill in kills), kills
    return kills
