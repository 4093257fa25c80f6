"""The first release, from git's history."""

import os
from unittest import mock

from tests.support.distribution import COLLECTION, ROOT, output, run

COMMIT = "7f5ecba"


def unpack(folder):
    """Returns a function for a block in which Ansible finds it in place of the working tree."""
    archive = folder / "release.tar"
    done = run("git", "archive", f"--prefix={COLLECTION}/", f"--output={archive}", COMMIT, cwd=ROOT)
    assert done.returncode == 0, (
        f"This needs commit {COMMIT}, the first release. Run it in a clone with the full history; "
        f"`git fetch --unshallow` completes a shallow one. git says: {done.stdout}"
    )
    output("tar", "-xf", archive, "-C", folder)
    return lambda: mock.patch.dict(os.environ, ANSIBLE_COLLECTIONS_PATH=str(folder))
