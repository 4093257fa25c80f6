"""Finds the Pythons, k6 and Packer, and installs the ansible-cores to test with, under .cache."""

import shutil
import sys
from pathlib import Path

from tests.support.distribution import ROOT, output, run

CACHE = ROOT / ".cache/interpreters"
OLDEST_HOST_PYTHON = "3.8"
# Each ansible-core, with the Pythons that will do. An old one gets its oldest Python, which may lack our syntax.
CORES = {
    "unsupported": ("2.14", ["3.9"]),
    "oldest": ("2.16", ["3.10"]),
    "newest": ("2.22", ["3.13", "3.14", "3.12"]),
}


def python(*versions):
    """From PATH, else from pyenv, else from conda-forge."""
    candidates = [shutil.which(f"python{version}") for version in versions]
    if shutil.which("pyenv"):
        installed = Path(output("pyenv", "root").strip(), "versions")
        candidates += [path for version in versions for path in installed.glob(f"{version}.*/bin/python{version}")]
    from_conda = CACHE / f"python{versions[0]}/bin/python{versions[0]}"
    for candidate in filter(None, [*candidates, shutil.which(from_conda)]):
        # A shim of pyenv is on PATH even where it runs nothing.
        answer = run(candidate, "-c", "import ensurepip, sys; print(sys.executable)")
        if answer.returncode == 0:
            return Path(answer.stdout.strip()).resolve()
    if not shutil.which("micromamba"):
        sys.exit(
            f"These tests need Python {' or '.join(versions)}, with its venv module. "
            f"Put python{versions[0]} on PATH, or install it with pyenv, or install micromamba."
        )
    return _from_conda_forge(f"python={versions[0]}", from_conda)


def k6():
    """It is linked statically, so a copy runs on a lab host."""
    return _program("k6", "k6")


def packer():
    """The last release that has its plugins built in."""
    return _program("packer", "packer=1.9")


def _program(name, package):
    """From PATH, else from conda-forge."""
    from_conda = CACHE / name / "bin" / name
    if found := shutil.which(name) or shutil.which(from_conda):
        return Path(found)
    if not shutil.which("micromamba"):
        sys.exit(f"This test needs {package}. Put it on PATH, or install micromamba.")
    return _from_conda_forge(package, from_conda)


def _from_conda_forge(package, program):
    channel = ("--override-channels", "--channel=conda-forge")
    output("micromamba", "create", "--yes", *channel, "--prefix", program.parents[1], package)
    return program


def core(age):
    """The bin folder of an environment that holds ansible-core alone."""
    version, pythons = CORES[age]
    # With a later cryptography, ansible-core prints a warning of its own on every run.
    return environment(f"core{version}", pythons, f"ansible-core~={version}.0", "cryptography<51")


def environment(name, pythons, *requirements):
    folder = CACHE / name
    if not (folder / "complete").exists():
        output(python(*pythons), "-m", "venv", "--clear", folder)
        output(folder / "bin/pip", "install", *requirements)
        (folder / "complete").touch()
    return folder / "bin"


if __name__ == "__main__":
    for found in (python(OLDEST_HOST_PYTHON), *(core(age) / "ansible" for age in CORES)):
        print(output(found, "--version").splitlines()[0])
