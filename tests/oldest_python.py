"""Runs on the hosts' oldest Python the unit tests of what a container cannot switch."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import interpreters
from tests.support.distribution import ROOT

SUBJECTS = ("switches/audit", "system/test_boot.py", "switches/seccomp/test_docker.py", "switches/mitigations")
SUBJECTS += ("switches/container_network", "switches/network_path", "system/test_systemd_boot.py")
SUBJECTS += ("switches/container_forwarding", "system/test_podman.py")
SUBJECTS += ("measure/test_counters.py", "measure/test_counters_check.py", "measure/test_counters_recorder.py")
SUBJECTS += ("measure/test_watch.py",)

version = interpreters.OLDEST_HOST_PYTHON
tools = interpreters.environment(f"host{version}", [version], "hypothesis", "pytest")
with tempfile.TemporaryDirectory() as folder:
    # No supported ansible-core installs on this Python, but the oldest one's module_utils run on it.
    (package,) = interpreters.core("oldest").parent.glob("lib/*/site-packages/ansible")
    Path(folder, "ansible").symlink_to(package)
    tests = [f"tests/unit/plugins/module_utils/{subject}" for subject in SUBJECTS]
    sys.exit(
        subprocess.run([tools / "pytest", "-o", f"pythonpath=. {folder}", *tests], cwd=ROOT, check=False).returncode
    )
