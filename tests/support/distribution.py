"""The working tree in the two forms that people install from: an archive and a git repository."""

import os
import subprocess

from tests.support.paths import ROOT

COLLECTION = "ansible_collections/hotpath/linux"


def run(*argv, cwd=None, **variables):
    """As a user would: with nothing from make, Molecule or git's hooks that points at the checkout."""
    inherited = {name: os.environ[name] for name in os.environ if not name.startswith(("ANSIBLE_", "GIT_", "PYTHON"))}
    environment = {**inherited, "ANSIBLE_NOCOLOR": "1", **{name: str(variables[name]) for name in variables}}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(list(map(str, argv)), text=True, cwd=cwd, env=environment, **streams, check=False)


def output(*argv, **options):
    done = run(*argv, **options)
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


def archive(folder):
    output("ansible-galaxy", "collection", "build", "--output-path", folder, ROOT)
    (built,) = folder.glob("*.tar.gz")
    return str(built)


def git_url(folder):
    """A new repository, so that edits which are not committed yet are tested too."""
    repository = folder / "hotpath.linux.git"
    output("git", "init", "--bare", repository)
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=Test", "-c", "user.email=")
    output(*git, "add", "--all", cwd=ROOT)
    output(*git, "commit", "--no-gpg-sign", "--message=Test", cwd=ROOT)
    return f"git+file://{repository}"


def install(source, folder):
    output("ansible-galaxy", "collection", "install", source, ANSIBLE_COLLECTIONS_PATH=folder)
    return folder / COLLECTION
