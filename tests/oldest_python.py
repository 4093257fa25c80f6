"""Runs on the hosts' oldest Python the unit tests of what a container cannot switch."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests import interpreters
from tests.distribution import ROOT

SUBJECTS = ("audit", "boot", "docker", "mitigations_choice", "mitigations_planner")

version = interpreters.OLDEST_HOST_PYTHON
tools = interpreters.environment(f"host{version}", [version], "hypothesis", "pytest")
with tempfile.TemporaryDirectory() as folder:
    # No supported ansible-core installs on this Python, but the oldest one's module_utils run on it.
    (package,) = interpreters.core("oldest").parent.glob("lib/*/site-packages/ansible")
    Path(folder, "ansible").symlink_to(package)
    tests = [f"tests/unit/test_{subject}.py" for subject in SUBJECTS]
    sys.exit(subprocess.run([tools / "pytest", "-o", f"pythonpath=. {folder}", *tests], cwd=ROOT).returncode)
