"""Runs ansible-test with our arguments, on a copy of the checkout in the folders that it insists on."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from ansible_test._internal.python_requirements import get_venv_packages

from tests.support.paths import ROOT

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# ansible-test keeps its environments below the home folder.
HOME = ROOT / ".cache/ansible-test"


def prepare_home():
    # ansible-test would download a script that installs pip, and run it. Python has its own.
    pip = get_venv_packages(SimpleNamespace(version=PYTHON))["pip"].replace(".", "_")
    script = HOME / f".ansible/test/cache/get_pip_{pip}.py"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text("import ensurepip\nensurepip.bootstrap()\n")
    for settings in (".config", ".pip"):
        if not (HOME / settings).is_symlink():
            (HOME / settings).symlink_to(Path.home() / settings)


def copy_checkout(target):
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in os.fsdecode(listed).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name, follow_symlinks=False)


def run(collection, *arguments, **how):
    prepare_home()
    command = [Path(sys.executable).with_name("ansible-test"), *arguments, "--python", PYTHON]
    return subprocess.run(command, cwd=collection, env=os.environ | {"HOME": str(HOME)}, **how, check=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        collection = Path(folder, "ansible_collections/hotpath/linux")
        copy_checkout(collection)
        sys.exit(run(collection, *sys.argv[1:]).returncode)
