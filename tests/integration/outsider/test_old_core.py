"""Below the oldest supported ansible-core, one clear message comes before anything else."""

import pytest

from tests.support import distribution, interpreters

ROLE = "- {hosts: api_servers, become: true, gather_facts: false, roles: [hotpath.linux.seccomp]}"
ASKED = "hotpath_hosts=api_servers hotpath_steps=seccomp seccomp_state=disabled hotpath_allow_restart=yes"


@pytest.fixture(scope="module")
def too_old(install, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("unsupported")
    repository = install("unsupported", distribution.archive(scratch), scratch)
    (repository.folder / "one_role.yml").write_text(ROLE)
    return repository


@pytest.mark.parametrize(
    "playbook", [*(f"hotpath.linux.{name}" for name in ("inspect", "tune", "apply", "restore")), "one_role.yml"]
)
def test_it_is_refused_before_the_host_is_touched(too_old, api, playbook):
    before = api.snapshot()
    # At this verbosity Ansible prints each connection, and any traceback.
    done = too_old.run("ansible-playbook", "--limit=api1", "-vvv", playbook, "-e", ASKED)
    assert done.returncode != 0, done.stdout[-5000:]
    assert f"ansible-core {interpreters.CORES['oldest'][0]} or" in done.stdout, done.stdout[-5000:]
    assert "Traceback" not in done.stdout, done.stdout[-5000:]
    assert "ESTABLISH SSH CONNECTION" not in done.stdout
    assert api.snapshot() == before
